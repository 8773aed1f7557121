/* Forming, listing and leaving groups. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/commands/command.h"
#include "engine/groups/group.h"
#include "engine/groups/groups.h"
#include "engine/program/step.h"

struct group_args {
    const char *group, *unique_id;
    int64_t world_size, first_rank, timeout_ms;
    struct int_list devices;
};

static struct value *describe(struct arena *arena, const char *name, struct group *group)
{
    struct value *item = value_new(arena, VALUE_OBJECT);

    value_set(item, "group", value_string(arena, name));
    value_set(item, "world_size", value_int(arena, group->world_size));
    value_set(item, "first_rank", value_int(arena, group->first_rank));
    struct value *devices = value_set(item, "devices", value_new(arena, VALUE_LIST));
    for (int i = 0; i < group->devices.count; i++)
        value_append(devices, value_int(arena, group->devices.items[i]->index));
    value_set(item, "transport", value_string(arena, group->has_comms ? "communicator" : "copies"));
    value_set(item, "broken", value_bool(arena, group_is_broken(group)));
    return item;
}

static struct value *serve_id(const struct command_call *call, struct error *err)
{
    struct value *result = value_new(call->arena, VALUE_OBJECT);
    struct comm_id id;
    char text[2 * sizeof id.bytes + 1];

    if (!groups_make_id(call->space->groups, &id, err))
        return NULL;
    for (size_t i = 0; i < sizeof id.bytes; i++)
        snprintf(text + 2 * i, 3, "%02x", id.bytes[i]);
    value_set(result, "unique_id", value_string(call->arena, text));
    return result;
}

static bool read_id(const char *text, struct comm_id *id, struct error *err)
{
    const size_t digits = 2 * sizeof id->bytes;

    if (strspn(text, "0123456789abcdef") != digits || text[digits])
        return error_invalid(err, "unique_id",
                             "unique_id must be the %zu hexadecimal digits that group_id gave",
                             digits);
    for (size_t i = 0; i < sizeof id->bytes; i++)
        id->bytes[i] = (unsigned char)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    return true;
}

static bool prepare(const struct command_call *call, struct device_list *devices,
                    struct request *request, struct error *err)
{
    const struct group_args *args = call->call.args;
    struct pool *pool = call->engine->pool;

    *request = *call->request;
    request_limit_time(request,
                       args->timeout_ms ? args->timeout_ms : call->engine->limits.group_wait_ms);
    if (!devices_from(pool, &args->devices, devices, err) ||
        !groups_check_room(call->space->groups, args->group, err))
        return false;
    while (!call_has(&call->call, &args->devices) && devices->count < pool->device_count) {
        devices->items[devices->count] = &pool->devices[devices->count];
        devices->count++;
    }
    return devices->count > 0 || error_invalid(err, "devices", "a group needs a device here");
}

/* Forms the group and names it. Takes over the reference. */
static struct value *keep(const struct command_call *call, struct group *group,
                          const struct comm_id *id, const struct request *request,
                          struct error *err)
{
    const struct group_args *args = call->call.args;
    const bool ok = group && group_form(group, id, call->engine->scheduler, request, err) &&
                    groups_put(call->space->groups, args->group, group, err);
    struct value *result = ok ? describe(call->arena, args->group, group) : NULL;

    group_release(group);
    return result;
}

static struct value *serve_create(const struct command_call *call, struct error *err)
{
    struct device_list devices;
    struct request request;

    if (!prepare(call, &devices, &request, err))
        return NULL;
    return keep(call, groups_make_local(call->space->groups, &devices, err), NULL, &request, err);
}

static struct value *serve_join(const struct command_call *call, struct error *err)
{
    const struct group_args *args = call->call.args;
    struct device_list devices;
    struct request request;
    struct comm_id id;

    if (!prepare(call, &devices, &request, err) || !read_id(args->unique_id, &id, err))
        return NULL;
    if (args->world_size > GROUP_MAX_RANKS || args->first_rank > args->world_size - devices.count) {
        error_record(err, ERROR_INVALID_ARGUMENT, "world_size",
                     "world_size must hold %d ranks from rank %" PRId64 " on, and be at most %d",
                     devices.count, args->first_rank, GROUP_MAX_RANKS);
        return NULL;
    }
    groups_use_id(call->space->groups, &id);
    return keep(call,
                group_create(call->engine->pool, &devices, (int)args->world_size,
                             (int)args->first_rank, true, err),
                &id, &request, err);
}

struct listing {
    struct arena *arena;
    struct value *groups;
};

static void add_to_listing(const char *name, struct group *group, void *context)
{
    const struct listing *listing = context;

    value_append(listing->groups, describe(listing->arena, name, group));
}

static struct value *serve_list(const struct command_call *call, struct error *err)
{
    struct value *result = value_new(call->arena, VALUE_OBJECT);
    struct listing listing = {call->arena,
                              value_set(result, "groups", value_new(call->arena, VALUE_LIST))};

    (void)err;
    groups_visit(call->space->groups, add_to_listing, &listing);
    return result;
}

static struct value *serve_leave(const struct command_call *call, struct error *err)
{
    const struct group_args *args = call->call.args;
    struct value *result = value_new(call->arena, VALUE_OBJECT);

    value_set(result, "left", value_string(call->arena, args->group));
    return groups_remove(call->space->groups, args->group, err) ? result : NULL;
}

#define GROUP_PARAM PARAM(group_args, group, PARAM_NAME), .required = true, .doc = "Its name here."
#define DEVICES_PARAM                                                                              \
    PARAM(group_args, devices, PARAM_INTS), .doc = "This server's ranks, in order; all by "        \
                                                   "default."
#define TIMEOUT_PARAM                                                                              \
    PARAM(group_args, timeout_ms, PARAM_INT), AT_LEAST(1),                                         \
        .no_default = true,                                                                        \
        .doc = "How long to wait for the other ranks; --group-wait by default."

static const struct param create_params[] = {{GROUP_PARAM}, {DEVICES_PARAM}, {TIMEOUT_PARAM}, {0}};
static const struct param leave_params[] = {{GROUP_PARAM}, {0}};
static const struct param join_params[] = {
    {GROUP_PARAM},
    {PARAM(group_args, unique_id, PARAM_STRING), .required = true,
     .doc = "From `group_id`; good for one join."},
    {PARAM(group_args, world_size, PARAM_INT), .required = true, AT_LEAST(1),
     .doc = "The number of ranks on all nodes."},
    {PARAM(group_args, first_rank, PARAM_INT), .required = true, AT_LEAST(0),
     .doc = "The rank of this server's first device."},
    {DEVICES_PARAM},
    {TIMEOUT_PARAM},
    {0},
};

const struct command group_commands[] = {
    {{"group_create", "Make a group of this server's devices, replacing any of that name.",
      "{\"group\": \"local\"}", create_params, sizeof(struct group_args)},
     serve_create,
     ROLE_ADMIN},
    {{"group_id", "Make the id with which the nodes of a new group find each other.", "{}",
      (const struct param[]){{0}}, 0},
     serve_id,
     ROLE_ADMIN},
    {{"group_join", "Join a group across nodes, replacing any of that name. Every node calls it.",
      "{\"group\": \"world\", \"unique_id\": \"…\", \"world_size\": 2, \"first_rank\": 0, "
      "\"devices\": [0]}",
      join_params, sizeof(struct group_args)},
     serve_join,
     ROLE_ADMIN},
    {{"group_list", "List this server's groups.", "{}", (const struct param[]){{0}}, 0},
     serve_list},
    {{"group_leave", "Leave a group. Calls that are using it fail.", "{\"group\": \"local\"}",
      leave_params, sizeof(struct group_args)},
     serve_leave,
     ROLE_ADMIN},
    {{0}},
};
