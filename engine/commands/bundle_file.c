#include "engine/commands/bundle_file.h"

#include <sys/stat.h>

#include "engine/files/exchange_dir.h"
#include "engine/files/file_copy.h"
#include "engine/files/unpack.h"
#include "engine/program/compute.h"
#include "engine/program/program_ops.h"
#include "engine/run/placement.h"

struct filling {
    struct buffer *buffer;
    size_t filled_bytes;
};

static bool read_at(const void *fd, size_t offset, char *to, size_t size_bytes, struct error *err)
{
    return file_read_at(*(const int *)fd, offset, to, size_bytes, err);
}

static bool fill(void *context, char *bytes, size_t size_bytes, struct error *err)
{
    struct filling *filling = context;

    filling->filled_bytes += size_bytes;
    return buffer_write(filling->buffer, filling->filled_bytes - size_bytes, bytes, size_bytes,
                        err);
}

/* Unless `device` says otherwise, those that fit a device go to the same one. */
static bool load_members(const struct command_call *call, const struct bundle *bundle,
                         const struct value *device, struct error *err)
{
    const bool is_placed = device && device->kind != VALUE_NULL;
    struct device *chosen;

    if (!engine_choose_home(call->engine, device, 0, &chosen, err))
        return false;
    for (int i = 0; i < bundle->count; i++) {
        struct value_array *array = bundle->members[i].value->array;
        const size_t size_bytes = shape_bytes(&array->shape, array->dtype);
        struct device *home =
            is_placed || size_bytes <= chosen->ledger.budget_bytes ? chosen : NULL;

        array->buffer = engine_create_buffer(call->engine, call->request, home, size_bytes, err);
        if (!array->buffer ||
            !unpack_member(bundle, &bundle->members[i],
                           (struct transfer_handler){fill, &(struct filling){array->buffer}},
                           err) ||
            !buffer_finish_writes(array->buffer, err))
            return false;
    }
    return true;
}

static struct value *keep(const struct command_call *call, struct value *steps, struct error *err)
{
    struct keep_args {
        struct keeping keeping;
    };
    static const struct param keeping_params[] = {KEEPING_PARAMS(keep_args), {0}};
    struct value *args = value_new(call->arena, VALUE_OBJECT);
    struct request request = *call->request;

    value_set(args, "steps", steps);
    for (const struct param *param = keeping_params; param->name; param++) {
        const struct value *given = value_find(call->request->args, param->name);

        value_set(args, param->name, given ? value_borrow(call->arena, given) : NULL);
    }
    request.args = args;
    const struct value *reply = !call->arena->exhausted || error_no_memory(err)
                                    ? compute_program(call->engine, &request, &op_run, err)
                                    : NULL;
    return reply ? unpack_describe_kept(call->arena, reply) : NULL;
}

static struct value *give(const struct command_call *call, const struct bundle *bundle,
                          struct error *err)
{
    struct value *result = value_new(call->arena, VALUE_OBJECT);

    for (const struct member *at = bundle->members; at < bundle->members + bundle->count; at++) {
        const struct value *rows =
            at->value->array->fortran ? command_copy(call, at->value->array, err) : at->value;

        if (!rows)
            return NULL;
        value_set(result, at->name, value_borrow(call->arena, rows));
    }
    return result;
}

static bool check_unchanged(int fd, const struct stat *before, struct error *err)
{
    struct stat after;

    return (fstat(fd, &after) == 0 && after.st_size == before->st_size &&
            after.st_mtim.tv_sec == before->st_mtim.tv_sec &&
            after.st_mtim.tv_nsec == before->st_mtim.tv_nsec) ||
           error_set(err, ERROR_CONFLICT, "path",
                     "the file changed while it was read; write it under another name, and rename "
                     "it when it is complete");
}

struct value *bundle_file_read(const struct command_call *call, int fd, const char *out,
                               struct error *err)
{
    const struct value *device = value_find(call->request->args, "device");
    struct stat status;

    if (fstat(fd, &status) != 0) {
        file_error("examine the file", err);
        return NULL;
    }
    struct bundle bundle = {call->engine, call->request, {(size_t)status.st_size, read_at, &fd}};
    if (!unpack_list(&bundle, err))
        return NULL;
    struct value *steps = out ? unpack_keeping_steps(&bundle, out, device, err) : NULL;
    unpack_warn(&bundle, call->request->warnings);
    if ((out && !steps) || !load_members(call, &bundle, device, err) ||
        !check_unchanged(fd, &status, err))
        return NULL;
    return out ? keep(call, steps, err) : give(call, &bundle, err);
}
