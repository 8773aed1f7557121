#include "engine/base/transit.h"

#include "engine/base/namespace.h"

/* A caller that is not known yet is not counted, nor is one that may keep any amount. */
static bool is_counted(const struct caller *caller)
{
    return caller->space && (caller->role == ROLE_READ || caller->quota_bytes >= 0);
}

void transit_force(struct transit *transit, const struct caller *caller, size_t size_bytes)
{
    if (!is_counted(caller))
        return;
    transit->share = &caller->space->share;
    transit->bytes += (int64_t)size_bytes;
    share_force(transit->share, LIMIT_TRANSIT_BYTES, (int64_t)size_bytes);
}

bool transit_add(struct transit *transit, const struct caller *caller, size_t size_bytes,
                 struct error *err)
{
    const int64_t bytes = (int64_t)size_bytes;

    if (!is_counted(caller))
        return true;
    struct share *share = &caller->space->share;
    if (caller->role > ROLE_READ && bytes <= caller->quota_bytes - share->held[LIMIT_TRANSIT_BYTES])
        share_force(share, LIMIT_TRANSIT_BYTES, bytes);
    else if (!share_take(share, LIMIT_TRANSIT_BYTES, bytes, err))
        return false;
    *transit = (struct transit){share, transit->bytes + bytes};
    return true;
}

static size_t array_bytes(const struct value *value, bool with_named)
{
    size_t bytes = 0;

    if (value->kind == VALUE_ARRAY && (with_named || !value->array->version))
        return shape_bytes(&value->array->shape, value->array->dtype);
    if (value->kind == VALUE_LIST || value->kind == VALUE_OBJECT)
        VALUE_FOR_EACH (item, value)
            bytes += array_bytes(item, with_named);
    return bytes;
}

bool transit_cover(struct transit *transit, const struct caller *caller, const struct value *reply,
                   bool copies_named, struct error *err)
{
    const size_t bytes = is_counted(caller) ? array_bytes(reply, copies_named) : 0;

    return bytes <= (size_t)transit->bytes ||
           transit_add(transit, caller, bytes - (size_t)transit->bytes, err);
}

bool transit_add_to_arena(struct arena *arena, const struct caller *caller, size_t size_bytes,
                          struct error *err)
{
    if (!is_counted(caller))
        return true;
    struct transit *transit = arena_alloc(arena, sizeof *transit);
    if (!transit || !arena_defer(arena, transit_clear, transit))
        return error_no_memory(err);
    return transit_add(transit, caller, size_bytes, err);
}

struct transit transit_split(struct transit *transit, size_t size_bytes)
{
    const struct transit part = {transit->share, MIN(transit->bytes, (int64_t)size_bytes)};

    transit->bytes -= part.bytes;
    return part;
}

void transit_clear(void *object)
{
    struct transit *transit = object;

    if (transit->share)
        share_return(transit->share, LIMIT_TRANSIT_BYTES, transit->bytes);
    *transit = (struct transit){0};
}
