#include "engine/names/stored.h"

struct value *stored_describe(struct arena *arena, const struct stored *stored)
{
    const struct array *array = &stored->array;
    const int device = buffer_location(array->buffer);
    struct value *info = value_new(arena, VALUE_OBJECT);

    value_set(info, "name", value_string(arena, stored->name));
    value_add_layout(arena, info, array->dtype, &array->shape);
    value_set(info, "device", device < 0 ? value_string(arena, "host") : value_int(arena, device));
    value_set(info, "version", value_int(arena, stored->version));
    if (stored->expires_ms)
        value_set(info, "expires_at", value_real(arena, (double)stored->expires_ms / 1000));
    if (stored->persisted)
        value_set(info, "persisted", value_bool(arena, true));
    return info;
}
