#include "engine/base/value_copy.h"

#include <stdalign.h>
#include <string.h>

static struct value *clone_array(struct arena *arena, struct value_array array)
{
    const size_t size_bytes = shape_bytes(&array.shape, array.dtype);

    if (array.buffer && !arena_defer(arena, buffer_release, buffer_retain(array.buffer)))
        return NULL;
    if (!array.buffer && size_bytes > 0) {
        void *bytes = arena_alloc(arena, size_bytes);

        array.bytes = bytes ? memcpy(bytes, array.bytes, size_bytes) : NULL;
    }
    return value_array(arena, &array);
}

static bool has_items(const struct value *value)
{
    return value->kind == VALUE_LIST || value->kind == VALUE_OBJECT;
}

static bool has_text(const struct value *value)
{
    return value->kind == VALUE_STRING || value->kind == VALUE_JSON;
}

struct value *value_clone(struct arena *arena, const struct value *value)
{
    if (value->kind == VALUE_ARRAY)
        return clone_array(arena, *value->array);
    struct value *copy = value_new(arena, value->kind);
    if (!copy)
        return NULL;
    if (has_text(value))
        copy->string = arena_string(arena, value->string, strlen(value->string));
    else if (!has_items(value))
        *copy = *value;
    copy->key = NULL;
    copy->next = NULL;
    if (!has_items(value))
        return copy;
    VALUE_FOR_EACH (item, value)
        value_set(copy,
                  value->kind == VALUE_OBJECT ? arena_string(arena, item->key, strlen(item->key))
                                              : NULL,
                  value_clone(arena, item));
    return copy;
}

struct weight {
    size_t arena_bytes;  /* what the clone takes */
    size_t buffer_bytes; /* of the buffers that it keeps alive */
    size_t array_bytes;  /* of all elements, wherever they are */
};

static size_t padded(size_t size_bytes)
{
    return align_up(size_bytes, alignof(max_align_t));
}

static void weigh(const struct value *value, struct weight *weight)
{
    enum { DEFERRAL_BYTES = 32 };

    weight->arena_bytes +=
        padded(sizeof *value) + (has_text(value) ? padded(strlen(value->string) + 1) : 0);
    if (value->kind == VALUE_ARRAY) {
        const size_t size_bytes = shape_bytes(&value->array->shape, value->array->dtype);
        const bool is_shared = value->array->buffer != NULL;

        weight->array_bytes += size_bytes;
        weight->buffer_bytes += is_shared ? size_bytes : 0;
        weight->arena_bytes +=
            padded(sizeof *value->array) + (is_shared ? DEFERRAL_BYTES : padded(size_bytes));
    }
    if (!has_items(value))
        return;
    VALUE_FOR_EACH (item, value) {
        weight->arena_bytes += value->kind == VALUE_OBJECT ? padded(strlen(item->key) + 1) : 0;
        weigh(item, weight);
    }
}

/* A writer whose namespace is the only one can crowd nobody out, and has the whole of the budgets.
 */
static bool must_share(const struct caller *payer)
{
    return payer->role == ROLE_READ || payer->space->share.limits->namespace_count > 1;
}

bool value_copy_would_fit(const struct value *value, const struct caller *payer, struct error *err)
{
    struct weight weight = {0};

    weigh(value, &weight);
    return !must_share(payer) ||
           share_check(&payer->space->share, LIMIT_JOB_BYTES,
                       (int64_t)(weight.arena_bytes + weight.buffer_bytes), err);
}

/* Notes in the copy whatever it has taken, even if it fails. */
static bool pay(struct value_copy *copy, const struct weight *weight, struct caller payer,
                enum copy_terms terms, struct error *err)
{
    const int64_t all_bytes = (int64_t)(weight->arena_bytes + weight->buffer_bytes);

    if (terms == COPY_BEYOND_LIMITS)
        payer.quota_bytes = -1;
    if (!caller_charge(&payer, (int64_t)weight->array_bytes, err))
        return false;
    copy->quota_bytes = (int64_t)weight->array_bytes;
    if (terms == COPY_BEYOND_LIMITS || !must_share(&payer))
        share_force(&payer.space->share, LIMIT_JOB_BYTES, all_bytes);
    else if (!share_take(&payer.space->share, LIMIT_JOB_BYTES, all_bytes, err))
        return false;
    copy->share_bytes = all_bytes;
    return true;
}

bool value_copy_make(struct value_copy *copy, const struct value *value, struct pool *pool,
                     const struct caller *payer, enum copy_terms terms, struct error *err)
{
    struct value_copy made = {.pool = pool, .space = payer->space};
    struct weight weight = {0};

    weigh(value, &weight);
    if ((terms == COPY_IN_PASSING || pay(&made, &weight, *payer, terms, err)) &&
        pool_charge_host(pool, weight.arena_bytes, err)) {
        made.host_bytes = weight.arena_bytes;
        arena_begin(&made.arena, weight.arena_bytes);
        made.value = value_clone(&made.arena, value);
        if (!made.arena.exhausted) {
            *copy = made;
            return true;
        }
        error_no_memory(err);
    }
    value_copy_clear(&made);
    return false;
}

void value_copy_clear(struct value_copy *copy)
{
    if (!copy->pool)
        return;
    arena_clear(&copy->arena);
    pool_refund_host(copy->pool, copy->host_bytes);
    copy->space->kept_bytes -= copy->quota_bytes;
    share_return(&copy->space->share, LIMIT_JOB_BYTES, copy->share_bytes);
    *copy = (struct value_copy){0};
}
