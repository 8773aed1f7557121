/* Gives the shards of an array names of their own. */
#include <string.h>

#include "core/device/shards.h"
#include "engine/bind/name.h"
#include "engine/commands/command.h"

struct split_args {
    const char *x;
    const struct value *out;
    struct keeping keeping;
};

static bool name_parts(const struct value *out, const struct shards *shards, struct stored *items,
                       struct error *err)
{
    int count = 0;

    if (out->kind != VALUE_LIST || out->count != shards->parts.count)
        return error_invalid(err, "out", "out must list a name for each of this server's %d shards",
                             shards->parts.count);
    VALUE_FOR_EACH (item, out) {
        const char *name = value_word(item);

        if (!name)
            return error_invalid(err, "out", "out lists names, not %s", value_kind_name(item));
        if (!name_check(name, "out", err))
            return false;
        for (int i = 0; i < count; i++)
            if (strcmp(items[i].name, name) == 0)
                return error_invalid(err, "out", "out gives the name \"%s\" twice", name);
        items[count] = (struct stored){
            name, {shards->parts.items[count], shards->dtype, shards_part_shape(shards, count)}};
        count++;
    }
    return true;
}

static bool is_wanted(const void *request, struct error *err)
{
    return request_is_wanted(request, err);
}

static struct value *serve_split(const struct command_call *call, struct error *err)
{
    const struct split_args *args = call->call.args;
    struct stored whole, items[POOL_MAX_DEVICES] = {0};
    const char *names[POOL_MAX_DEVICES];
    struct value *infos = value_new(call->arena, VALUE_LIST);

    if (!names_admit(call->engine, call->request, &args->keeping, true, err) ||
        !command_read(call, args->x, "x", &whole, err))
        return NULL;
    const struct shards *shards = buffer_shards(whole.array.buffer);
    if (!shards) {
        error_record(err, ERROR_INVALID_ARGUMENT, "x", "\"%s\" is not sharded", args->x);
        return NULL;
    }
    if (!name_parts(args->out, shards, items, err))
        return NULL;
    struct turn turn = {names, (size_t)shards->parts.count};
    for (size_t i = 0; i < turn.count; i++)
        names[i] = items[i].name;
    const bool ok =
        (arena_reserve(call->arena, (turn.count + 1) * 2 * KIB) || error_no_memory(err)) &&
        turn_take(&call->space->turns, &turn, is_wanted, call->request, err) &&
        names_publish(call->engine, call->request, &args->keeping, items, shards->parts.count, err);
    turn_end(&turn);
    for (int i = 0; ok && i < shards->parts.count; i++)
        value_append(infos, stored_describe(call->arena, &items[i]));
    return ok ? infos : NULL;
}

static const struct param split_params[] = {
    {PARAM(split_args, x, PARAM_NAME), .required = true, .doc = "A sharded array."},
    {PARAM(split_args, out, PARAM_ANY), .required = true, .access = ACCESS_WRITES,
     .doc = "A name for each of its shards on this server."},
    KEEPING_PARAMS(split_args),
    {0},
};

const struct command command_shard_split = {
    {"shard_split", "Keep this server's shards of an array as plain arrays, without copying.",
     "{\"x\": \"whole\", \"out\": [\"part\"]}", split_params, sizeof(struct split_args)},
    serve_split,
    ROLE_WRITE,
};
