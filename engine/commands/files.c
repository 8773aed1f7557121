/* The operations that move files under --exchange-dir. */
#include <stdio.h>
#include <unistd.h>

#include "core/device/shards.h"
#include "engine/commands/bundle_file.h"
#include "engine/files/exchange_dir.h"
#include "engine/files/npy_file.h"

struct file_args {
    const char *path, *out, *x;
    struct device *device;
    struct keeping keeping;
};

static void close_dir(void *dir)
{
    exchange_dir_close(dir);
}

/* With tokens, each namespace has a subdirectory, and sees no other. */
static bool find_dir(const struct command_call *call, struct exchange_dir **dir, struct error *err)
{
    *dir = call->engine->exchange_dir;
    if (!*dir || call->request->caller.is_alone)
        return true;
    *dir = exchange_dir_enter(*dir, call->space->name, err);
    return *dir && (arena_defer(call->arena, close_dir, *dir) || error_no_memory(err));
}

static bool is_npy(int fd)
{
    char start[NPY_PREAMBLE_BYTES];
    const ssize_t length = pread(fd, start, sizeof start, 0);

    return length > 0 && npy_has_magic(start, (size_t)length);
}

static struct value *read_npy(const struct command_call *call, int fd, const char *out,
                              struct error *err)
{
    struct value_array array;

    if (!npy_file_load(call->engine, call->request, fd, value_find(call->request->args, "device"),
                       &array, err))
        return NULL;
    if (out)
        return command_keep(call, &array, out, err);
    return array.fortran ? command_copy(call, &array, err) : value_array(call->arena, &array);
}

static struct value *serve_read(const struct command_call *call, struct error *err)
{
    const struct file_args *args = call->call.args;
    struct exchange_dir *dir;

    if (!names_admit(call->engine, call->request, &args->keeping, args->out, err) ||
        !find_dir(call, &dir, err))
        return NULL;
    const int fd = exchange_dir_read(dir, args->path, err);
    if (fd < 0)
        return NULL;
    struct value *result = (is_npy(fd) ? read_npy : bundle_file_read)(call, fd, args->out, err);
    close(fd);
    if (!result && err->code == ERROR_INVALID_FORMAT)
        snprintf(err->param, sizeof err->param, "path");
    return result;
}

static struct value *serve_write(const struct command_call *call, struct error *err)
{
    const struct file_args *args = call->call.args;
    struct value *result = value_new(call->arena, VALUE_OBJECT);
    struct stored stored;
    struct exchange_dir *dir;
    struct draft draft;

    if (!command_read(call, args->x, "x", &stored, err) || !find_dir(call, &dir, err))
        return NULL;
    value_set(result, "path", value_string(call->arena, args->path));
    stored.array = array_held_here(&stored.array);
    stored_describe_part(call->arena, stored.array.buffer, result);
    value_add_layout(call->arena, result, stored.array.dtype, &stored.array.shape);
    if (call->arena->exhausted || !exchange_dir_draft(dir, args->path, &draft, err))
        return NULL;
    if (npy_file_save(call->engine, call->request, draft.fd, &stored.array, err))
        return draft_publish(&draft, err) ? result : NULL;
    draft_discard(&draft);
    return NULL;
}

#define PATH_PARAM                                                                                 \
    PARAM(file_args, path, PARAM_STRING), .required = true, .doc = "Relative to `--exchange-dir`."

static const struct param read_params[] = {
    {PATH_PARAM, .access = ACCESS_READS},
    {PARAM(file_args, out, PARAM_NAME), .access = ACCESS_WRITES,
     .doc = "Keep it under this name, instead of returning it. Members are kept as `out.member`."},
    {PARAM(file_args, device, PARAM_PLACE), .doc = PLACE_DOC},
    KEEPING_PARAMS(file_args),
    {0},
};

static const struct param write_params[] = {
    {PARAM(file_args, x, PARAM_NAME), .required = true, .doc = "A resident array."},
    {PATH_PARAM, .access = ACCESS_WRITES},
    {0},
};

const struct command file_commands[] = {
    {{"read_file", "Load a .npy, .npz or safetensors file that is on the server's machine.",
      "{\"path\": \"x.npy\", \"out\": \"x\"}", read_params, sizeof(struct file_args)},
     serve_read},
    {{"write_file", "Save an array as a .npy file there. It appears whole or not at all.",
      "{\"x\": \"x\", \"path\": \"x.npy\"}", write_params, sizeof(struct file_args)},
     serve_write,
     ROLE_WRITE},
    {{0}},
};
