/* Reading, listing and deleting resident arrays. `put` computes, so it lives in ops/. */
#include <inttypes.h>
#include <string.h>

#include "core/device/shards.h"
#include "engine/commands/command.h"
#include "engine/commands/watcher.h"

struct get_args {
    struct watcher_args watcher;
    int order;
    int64_t offset, length;
};

struct name_args {
    const char *name;
    const struct value *names, *if_version;
};

struct list_args {
    const char *prefix, *after;
    int64_t limit;
    double ttl;
};

enum { MAX_PAGE = 10000 };

static bool read_name(const struct command_call *call, struct stored *stored, struct error *err)
{
    const struct watcher_args *args = call->call.args;

    return command_read(call, args->name, "name", stored, err);
}

/* Row-major data, read as the column-major form of its transpose and copied, is column-major. */
static bool make_column_major(const struct command_call *call, struct value_array *array,
                              struct error *err)
{
    const struct shards *shards = buffer_shards(array->buffer);
    struct value_array transposed = *array;

    if (shards && *shards->group)
        return error_invalid(err, "order",
                             "a node's part of an array over a group is sent in order C");
    transposed.shape = shape_reversed(&array->shape);
    transposed.fortran = true;
    const struct value *copy = command_copy(call, &transposed, err);
    if (!copy)
        return false;
    array->buffer = copy->array->buffer;
    array->bytes = copy->array->bytes;
    return true;
}

static bool select_bytes(const struct command_call *call, struct value_array *array,
                         struct error *err)
{
    const struct get_args *args = call->call.args;
    const int64_t size = (int64_t)shape_bytes(&array->shape, array->dtype);
    const int64_t length =
        call_has(&call->call, &args->length) ? args->length : size - args->offset;

    if (args->offset > size || length > size - args->offset)
        return error_invalid(err, args->offset > size ? "offset" : "length",
                             "the range passes the end of \"%s\", which has %" PRId64 " bytes",
                             args->watcher.name, size);
    if (array->buffer)
        array->offset_bytes = (size_t)args->offset;
    else
        array->bytes = (const char *)array->bytes + args->offset;
    array->dtype = DTYPE_UINT8;
    array->shape = (struct shape){1, {length}};
    array->fortran = false;
    return true;
}

static struct value *serve_get(const struct command_call *call, struct error *err)
{
    const struct get_args *args = call->call.args;
    struct stored stored;

    if (!read_name(call, &stored, err))
        return NULL;
    struct value_array array = {stored.array.dtype, array_held_here(&stored.array).shape,
                                .buffer = stored.array.buffer, .version = stored.version};
    if (args->order == ORDER_F && array.shape.ndim > 1 && !make_column_major(call, &array, err))
        return NULL;
    array.fortran = args->order == ORDER_F;
    if ((call_has(&call->call, &args->offset) || call_has(&call->call, &args->length)) &&
        !select_bytes(call, &array, err))
        return NULL;
    return value_array(call->arena, &array);
}

static struct value *serve_info(const struct command_call *call, struct error *err)
{
    struct stored stored;

    return read_name(call, &stored, err) ? stored_describe(call->arena, &stored) : NULL;
}

static struct value *serve_delete(const struct command_call *call, struct error *err)
{
    const struct name_args *args = call->call.args;
    struct value *result = value_new(call->arena, VALUE_OBJECT);

    if (!args->name == !args->names) {
        error_record(err, ERROR_INVALID_ARGUMENT, "name",
                     args->name ? "delete takes \"name\" or \"names\", not both"
                                : "delete needs the argument \"name\", or \"names\"");
        return NULL;
    }
    if (args->name) {
        value_set(result, "deleted", value_string(call->arena, args->name));
        return names_delete(call->engine, call->space, args->name, args->if_version, err) ? result
                                                                                          : NULL;
    }
    int64_t count = 0;
    if (!names_delete_list(call->engine, &call->request->caller, args->names, "names",
                           args->if_version, &count, err))
        return NULL;
    value_set(result, "deleted", value_int(call->arena, count));
    return result;
}

static struct value *serve_renew(const struct command_call *call, struct error *err)
{
    const struct list_args *args = call->call.args;
    struct value *result = value_new(call->arena, VALUE_OBJECT);

    if (args->ttl == 0) {
        error_record(err, ERROR_INVALID_ARGUMENT, "ttl", "ttl must be positive");
        return NULL;
    }
    value_set(result, "renewed",
              value_int(call->arena, names_renew(call->space, args->prefix, args->ttl)));
    return result;
}

struct page {
    struct arena *arena;
    struct list_args args;
    struct value *arrays, *next;
};

static bool add_to_page(struct stored *stored, void *context)
{
    struct page *page = context;

    if (page->arena->exhausted)
        return false;
    if (strcmp(stored->name, page->args.after) == 0)
        return true;
    if (strncmp(stored->name, page->args.prefix, strlen(page->args.prefix)) != 0)
        return false;
    if (stored_has_expired(stored))
        return true;
    if (page->args.limit-- == 0) {
        page->next = value_string(page->arena, value_find(page->arrays->last, "name")->string);
        return false;
    }
    value_append(page->arrays, stored_describe(page->arena, stored));
    return true;
}

static struct value *serve_list(const struct command_call *call, struct error *err)
{
    const struct list_args *args = call->call.args;
    struct value *result = value_new(call->arena, VALUE_OBJECT);
    struct page page = {
        .arena = call->arena,
        .args = {args->prefix ? args->prefix : "", args->after ? args->after : "",
                 MIN(args->limit, MAX_PAGE)},
        .arrays = value_set(result, "arrays", value_new(call->arena, VALUE_LIST)),
        .next = value_new(call->arena, VALUE_NULL),
    };

    (void)err;
    store_visit_in_turns(call->space->store, NULL,
                         strcmp(page.args.prefix, page.args.after) > 0 ? page.args.prefix
                                                                       : page.args.after,
                         add_to_page, &page);
    value_set(result, "next", page.next);
    return result;
}

/* clang-format off */
#define WATCHER_PARAMS                                                                             \
    {PARAM(watcher_args, name, PARAM_NAME), .required = true, .doc = "A resident array."},         \
    {PARAM(watcher_args, after, PARAM_INT), AT_LEAST(0), .no_default = true,                       \
     .doc = "First wait until the name has another version than this. 0 stands for absent."},      \
    {PARAM(watcher_args, timeout_ms, PARAM_INT), AT_LEAST(1), .no_default = true,                  \
     .doc = "Fail with `timeout` after waiting this long."}
/* clang-format on */

static const struct param info_params[] = {WATCHER_PARAMS, {0}};

static const struct param delete_params[] = {
    {PARAM(name_args, name, PARAM_NAME), .access = ACCESS_WRITES,
     .doc = "A resident array. `deleted` repeats it."},
    {PARAM(name_args, names, PARAM_ANY), .access = ACCESS_WRITES,
     .doc = "Or a list of names. Absent ones are ignored, and `deleted` counts the rest."},
    {PARAM(name_args, if_version, PARAM_ANY), .access = ACCESS_READS_KEYS, .doc = IF_VERSION_DOC},
    {0},
};

/* A prefix is often one whole name. */
static const struct param renew_params[] = {
    {PARAM(list_args, prefix, PARAM_STRING), .required = true, .access = ACCESS_READS,
     .doc = "Names that start with this."},
    {PARAM(list_args, ttl, PARAM_REAL), .required = true, AT_LEAST(0), .doc = "Seconds from now."},
    {0},
};

static const struct param get_params[] = {
    WATCHER_PARAMS,
    {PARAM(get_args, order, PARAM_ENUM), .choices = order_names,
     .doc = "Row-major or column-major bytes."},
    {PARAM(get_args, offset, PARAM_INT), AT_LEAST(0), .doc = "Give bytes from here, as uint8."},
    {PARAM(get_args, length, PARAM_INT), .no_default = true, AT_LEAST(0),
     .doc = "Give this many bytes, as uint8."},
    {0},
};

static const struct param list_params[] = {
    {PARAM(list_args, prefix, PARAM_STRING), .doc = "Only names that start with this."},
    {PARAM(list_args, after, PARAM_STRING), .doc = "The `next` of the previous page."},
    {PARAM(list_args, limit, PARAM_INT), AT_LEAST(1), .fallback = 1000,
     .doc = "The most arrays in the page, up to 10,000."},
    {0},
};

const struct command array_commands[] = {
    {{"get", "Read a resident array.", "{\"name\": \"x\"}", get_params, sizeof(struct get_args)},
     serve_get},
    {{"info", "Describe a resident array.", "{\"name\": \"x\"}", info_params,
      sizeof(struct watcher_args)},
     serve_info},
    {{"delete", "Remove one name or many. Calls that are using their arrays are not disturbed.",
      "{\"name\": \"x\"}", delete_params, sizeof(struct name_args)},
     serve_delete,
     ROLE_WRITE},
    {{"renew", "Give a new ttl to arrays that have one and are not persisted.",
      "{\"prefix\": \"tmp.\", \"ttl\": 60}", renew_params, sizeof(struct list_args)},
     serve_renew,
     ROLE_WRITE},
    {{"list", "List resident arrays by name, a page at a time.", "{\"limit\": 10}", list_params,
      sizeof(struct list_args)},
     serve_list},
    {{0}},
};
