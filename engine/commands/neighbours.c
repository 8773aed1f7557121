/* The operations by which a process on the same GPU exchanges arrays. */
#include <string.h>

#include "engine/commands/command.h"
#include "engine/commands/watcher.h"

struct region_args {
    const char *neighbour, *region, *name, *out;
    struct device *device;
    int64_t nbytes;
    enum dtype dtype;
    struct int_list shape;
    struct keeping keeping;
};

static struct value *refuse_unshared(const struct command_call *call, struct error *err)
{
    (void)call;
    error_record(err, ERROR_UNSUPPORTED, NULL,
                 "the server shares no memory; start it with --share-gpu-memory");
    return NULL;
}

static struct value *describe_region(const struct command_call *call, const char *id)
{
    struct value *result = value_new(call->arena, VALUE_OBJECT);

    value_set(result, "region", value_string(call->arena, id));
    return result;
}

/* Whether the caller's next calls are unlikely to miss the quota that the region takes. */
static bool is_cheap_to_keep(const struct caller *caller, size_t size_bytes)
{
    return caller->quota_bytes < 0 ||
           (int64_t)size_bytes <= (caller->quota_bytes - caller->space->kept_bytes) / 8;
}

static struct value *serve_open(const struct command_call *call, struct error *err)
{
    const struct region_args *args = call->call.args;
    struct arena *arena = call->arena;

    if (!call->engine->limits.shares_gpu_memory)
        return refuse_unshared(call, err);
    const struct region *region =
        neighbours_lend(call->engine->neighbours, call->request, args->neighbour, args->device,
                        (size_t)args->nbytes, err);
    if (!region)
        return NULL;
    const struct exported_memory *memory = region->memory;
    struct value *result = describe_region(call, region->id);
    value_set(result, "nbytes", value_int(arena, (int64_t)memory->size_bytes));
    value_set(result, "handle", value_hex(arena, memory->handle, sizeof memory->handle));
    value_set(result, "may_linger",
              value_bool(arena, is_cheap_to_keep(&call->request->caller, memory->size_bytes)));
    return result;
}

static const struct region *find_region(const struct command_call *call, struct error *err)
{
    const struct region_args *args = call->call.args;

    return neighbours_find(call->engine->neighbours, call->request, args->region, err);
}

static struct value *serve_put(const struct command_call *call, struct error *err)
{
    const struct region_args *args = call->call.args;
    struct value_array array = {args->dtype, {args->shape.count}};

    if (array.shape.ndim > MAX_DIMS) {
        error_record(err, ERROR_INVALID_ARGUMENT, "shape", "shape has more than %d dimensions",
                     MAX_DIMS);
        return NULL;
    }
    memcpy(array.shape.dims, args->shape.items, (size_t)array.shape.ndim * sizeof(int64_t));
    const struct region *region =
        shape_check(&array.shape, array.dtype, "shape", err) ? find_region(call, err) : NULL;
    if (!region)
        return NULL;
    array.buffer = region_read(region, call->engine, call->request,
                               shape_bytes(&array.shape, array.dtype), err);
    return array.buffer ? command_keep(call, &array, args->out, err) : NULL;
}

static struct value *serve_get(const struct command_call *call, struct error *err)
{
    const struct region_args *args = call->call.args;
    const struct region *region = find_region(call, err);
    struct stored stored;

    if (!region || !command_read(call, args->name, "name", &stored, err) ||
        !region_write(region, &stored.array, err))
        return NULL;
    return value_add_layout(call->arena, describe_region(call, region->id), stored.array.dtype,
                            &stored.array.shape);
}

static struct value *serve_close(const struct command_call *call, struct error *err)
{
    const struct region_args *args = call->call.args;

    return neighbours_take_back(call->engine->neighbours, call->request, args->region, err)
               ? describe_region(call, args->region)
               : NULL;
}

#define REGION_PARAM                                                                               \
    PARAM(region_args, region, PARAM_STRING), .access = ACCESS_WRITES, .required = true,           \
                                              .doc = "From `region_open`."

static const struct param hold_params[] = {
    {PARAM_AS("neighbour", watcher_args, name, PARAM_NAME), .required = true,
     .doc = "A name that the process makes up for itself."},
    {0},
};

static const struct param open_params[] = {
    {PARAM(region_args, neighbour, PARAM_NAME), .required = true,
     .doc = "That of a `neighbour_hold` which is under way."},
    {PARAM(region_args, device, PARAM_DEVICE), .required = true, .doc = "An index into the pool."},
    {PARAM(region_args, nbytes, PARAM_INT), .required = true, AT_LEAST(1),
     .doc = "Its size, which is rounded up to a multiple of 2 MiB."},
    {0},
};

static const struct param put_params[] = {
    {REGION_PARAM},
    {PARAM(region_args, dtype, PARAM_DTYPE), .required = true, .doc = "That of the array."},
    {PARAM(region_args, shape, PARAM_INTS), .required = true, AT_LEAST(0),
     .doc = "That of the array, which lies row-major at the region's start."},
    {PARAM(region_args, out, PARAM_NAME), .access = ACCESS_WRITES, .required = true,
     .doc = "The array's name."},
    KEEPING_PARAMS(region_args),
    {0},
};

static const struct param get_params[] = {
    {REGION_PARAM},
    {PARAM(region_args, name, PARAM_NAME), .required = true,
     .doc = "A resident array on the region's device."},
    {0},
};

static const struct param close_params[] = {{REGION_PARAM}, {0}};

const struct command neighbour_commands[] = {
    /* Where memory is shared, it waits as a watcher does, and is never served. */
    {{"neighbour_hold", "Keep a process's regions for as long as this call's connection is open.",
      "{\"neighbour\": \"trainer-1\"}", hold_params, sizeof(struct watcher_args)},
     refuse_unshared,
     ROLE_WRITE},
    {{"region_open", "Make device memory that a process on the same GPU can map.",
      "{\"neighbour\": \"trainer-1\", \"device\": 0, \"nbytes\": 4096}", open_params,
      sizeof(struct region_args)},
     serve_open,
     ROLE_WRITE},
    {{"region_put", "Keep a copy of what a region holds under a name.",
      "{\"region\": \"ID\", \"dtype\": \"float32\", \"shape\": [1024], \"out\": \"x\"}", put_params,
      sizeof(struct region_args)},
     serve_put,
     ROLE_WRITE},
    {{"region_get", "Copy a resident array to a region.", "{\"region\": \"ID\", \"name\": \"x\"}",
      get_params, sizeof(struct region_args)},
     serve_get,
     ROLE_WRITE},
    {{"region_close", "Free a region, which its process has unmapped.", "{\"region\": \"ID\"}",
      close_params, sizeof(struct region_args)},
     serve_close,
     ROLE_WRITE},
    {{0}},
};
