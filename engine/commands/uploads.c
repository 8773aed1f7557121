/* The operations that upload an array in pieces. */
#include <string.h>

#include "engine/base/transit.h"
#include "engine/bind/catalog.h"
#include "engine/commands/command.h"
#include "engine/commands/uploads.h"
#include "engine/names/uploads.h"
#include "engine/run/placement.h"

struct begin_args {
    enum dtype dtype;
    struct int_list shape;
    int order;
    struct device *device;
    struct shard_key shard;
};

struct upload_args {
    const char *upload, *out;
    int64_t offset;
    struct tensor *x;
    struct keeping keeping;
};

static struct value *describe_upload(const struct command_call *call, const char *id)
{
    struct value *result = value_new(call->arena, VALUE_OBJECT);

    value_set(result, "upload", value_string(call->arena, id));
    return result;
}

static struct buffer *make_room(const struct command_call *call, const struct value_array *array,
                                struct error *err)
{
    const struct value *args = call->request->args;
    struct shard_key key = ((const struct begin_args *)call->call.args)->shard;
    const size_t size_bytes = shape_bytes(&array->shape, array->dtype);
    struct device *home;

    if (!shard_key_finish(&key, args, call->engine->pool, err))
        return NULL;
    if (key.group) {
        error_record(err, ERROR_INVALID_ARGUMENT, "shard",
                     "an upload goes to one node; give each its part, and then call shard_join");
        return NULL;
    }
    if (key.is_given)
        return engine_create_shards(call->engine, call->request, &key, array, err);
    return engine_choose_home(call->engine, value_find(args, "device"), size_bytes, &home, err)
               ? engine_create_buffer(call->engine, call->request, home, size_bytes, err)
               : NULL;
}

static struct value *serve_begin(const struct command_call *call, struct error *err)
{
    const struct begin_args *args = call->call.args;
    struct value_array array = {args->dtype, {args->shape.count}, args->order == ORDER_F};

    if (array.shape.ndim > MAX_DIMS) {
        error_record(err, ERROR_INVALID_ARGUMENT, "shape", "shape has more than %d dimensions",
                     MAX_DIMS);
        return NULL;
    }
    memcpy(array.shape.dims, args->shape.items, (size_t)array.shape.ndim * sizeof(int64_t));
    if (!shape_check(&array.shape, array.dtype, "shape", err) ||
        !caller_could_keep(&call->request->caller, shape_bytes(&array.shape, array.dtype), err) ||
        !share_check(&call->space->share, LIMIT_UPLOADS, 1, err))
        return NULL;
    array.buffer = make_room(call, &array, err);
    const char *id =
        array.buffer ? uploads_begin(call->engine->uploads, call->request, &array, err) : NULL;
    return id ? value_add_layout(call->arena, describe_upload(call, id), array.dtype, &array.shape)
              : NULL;
}

static struct upload_piece *claim_piece(const struct command_call *call, struct error *err)
{
    const struct upload_args *args = call->call.args;
    const struct operand *x = call->operands;

    if (x->name || x->untyped || x->data.fortran) {
        error_record(err, ERROR_INVALID_ARGUMENT, "x",
                     "x must carry the bytes, as a row-major binary part or a typed literal");
        return NULL;
    }
    return uploads_claim(call->engine->uploads, call->request, args->upload, (size_t)args->offset,
                         shape_bytes(&x->data.shape, x->data.dtype), err);
}

static struct value *serve_write(const struct command_call *call, struct error *err)
{
    const struct value_array *x = &call->operands->data;
    struct upload_piece *piece = x->piece ? x->piece : claim_piece(call, err);

    if (!piece)
        return NULL;
    if (!x->piece &&
        !buffer_write(piece->buffer, piece->offset_bytes, x->bytes, piece->size_bytes, err))
        return NULL;
    struct value *result = value_new(call->arena, VALUE_OBJECT);
    value_set(result, "written", value_int(call->arena, (int64_t)piece->size_bytes));
    return upload_piece_finish(piece, err) ? result : NULL;
}

static struct value *serve_commit(const struct command_call *call, struct error *err)
{
    const struct upload_args *args = call->call.args;
    struct value_array array;
    struct open_upload *upload =
        uploads_seal(call->engine->uploads, call->request, args->upload, &array, err);

    if (!upload)
        return NULL;
    struct value *info = command_keep(call, &array, args->out, err);
    upload_unseal(upload, info);
    return info;
}

static struct value *serve_abort(const struct command_call *call, struct error *err)
{
    const struct upload_args *args = call->call.args;

    return uploads_abort(call->engine->uploads, call->request, args->upload, err)
               ? describe_upload(call, args->upload)
               : NULL;
}

/* What `put` is to shard within this server goes straight to its devices. */
static bool read_shard_key(struct engine *engine, const struct request *request,
                           struct shard_key *key, struct error *err)
{
    static const struct param param = {SHARD_PARAM(begin_args)};
    const struct value *given = value_find(request->args, "shard");

    return !given || given->kind == VALUE_NULL ||
           (bind_value(&(struct binder){request->arena, engine->pool, err}, &param, given, key) &&
            shard_key_finish(key, request->args, engine->pool, err));
}

/* An input that is too large for its device is streamed from main memory. */
static bool place_input(struct engine *engine, const struct request *request,
                        const struct value *device, struct value_array *part, struct error *err)
{
    const size_t size_bytes = shape_bytes(&part->shape, part->dtype);
    const bool is_kept = strcmp(request->op, "put") == 0;
    struct shard_key key = {0};
    struct device *home;

    if ((is_kept && !(caller_could_keep(&request->caller, size_bytes, err) &&
                      read_shard_key(engine, request, &key, err))) ||
        !transit_add_to_arena(request->arena, &request->caller, size_bytes, err) ||
        !engine_choose_home(engine, device, size_bytes, &home, err))
        return false;
    if (home && size_bytes > home->ledger.budget_bytes && !is_kept)
        home = NULL;
    part->buffer = key.is_given && !key.group
                       ? engine_create_shards(engine, request, &key, part, err)
                       : engine_create_buffer(engine, request, home, size_bytes, err);
    return part->buffer != NULL;
}

bool engine_place_part(struct engine *engine, const struct request *request,
                       const struct value *device, struct value_array *part, struct error *err)
{
    const struct command *command =
        (const struct command *)catalog_find(engine->catalog, "upload_write", err);
    struct command_call call;

    if (strcmp(request->op, command->op.name) != 0)
        return place_input(engine, request, device, part, err);
    /* Once the arguments are bound, this part is `x`: no other takes a large array. */
    part->piece =
        command_bind(&call, engine, request, command, err) ? claim_piece(&call, err) : NULL;
    if (!part->piece)
        return false;
    part->buffer = part->piece->buffer;
    part->offset_bytes = part->piece->offset_bytes;
    return true;
}

#define UPLOAD_PARAM                                                                               \
    PARAM(upload_args, upload, PARAM_STRING), .required = true, .doc = "From `upload_begin`."

static const struct param begin_params[] = {
    {PARAM(begin_args, dtype, PARAM_DTYPE), .required = true, .doc = "That of the whole array."},
    {PARAM(begin_args, shape, PARAM_INTS), .required = true, AT_LEAST(0),
     .doc = "That of the whole array."},
    {PARAM(begin_args, order, PARAM_ENUM), .choices = order_names,
     .doc = "Whether its bytes are row-major or column-major."},
    {PARAM(begin_args, device, PARAM_PLACE), .doc = PLACE_DOC},
    {SHARD_PARAM(begin_args)},
    {0},
};

static const struct param write_params[] = {
    {UPLOAD_PARAM, .access = ACCESS_READS}, /* so that pieces are written side by side */
    {PARAM(upload_args, offset, PARAM_INT), .required = true, AT_LEAST(0),
     .doc = "Where the piece goes, in bytes."},
    {PARAM(upload_args, x, PARAM_ARRAY), .required = true,
     .doc = "The piece. Only its bytes count, whatever its dtype and shape."},
    {0},
};

static const struct param commit_params[] = {
    {UPLOAD_PARAM, .access = ACCESS_WRITES},
    {PARAM(upload_args, out, PARAM_NAME), .access = ACCESS_WRITES, .required = true,
     .doc = "The array's name."},
    KEEPING_PARAMS(upload_args),
    {0},
};

static const struct param abort_params[] = {{UPLOAD_PARAM, .access = ACCESS_WRITES}, {0}};

const struct command upload_commands[] = {
    {{"upload_begin", "Make room for an array that will arrive in pieces.",
      "{\"dtype\": \"float32\", \"shape\": [0, 1024]}", begin_params, sizeof(struct begin_args)},
     serve_begin,
     ROLE_WRITE},
    {{"upload_write", "Write one piece of an upload. Pieces may come in any order, or at once.",
      "{\"upload\": \"ID\", \"offset\": 0, \"x\": {\"dtype\": \"float32\", \"data\": [1, 2]}}",
      write_params, sizeof(struct upload_args)},
     serve_write,
     ROLE_WRITE},
    {{"upload_commit", "Keep an upload under a name, once every byte has been written.",
      "{\"upload\": \"ID\", \"out\": \"x\"}", commit_params, sizeof(struct upload_args)},
     serve_commit,
     ROLE_WRITE},
    {{"upload_abort", "Drop an upload.", "{\"upload\": \"ID\"}", abort_params,
      sizeof(struct upload_args)},
     serve_abort,
     ROLE_WRITE},
    {{0}},
};
