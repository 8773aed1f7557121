#include "server/http/raw.h"

#include "server/wire/foreign.h"
#include "server/wire/query.h"

static bool open_length(struct raw *raw, struct value *length, int axis, struct error *err)
{
    if (length->kind != VALUE_INT || length->integer != -1)
        return true;
    if (raw->open_axis >= 0)
        return error_invalid(err, "shape", "only one length of the shape may be -1");
    raw->open_axis = axis;
    length->integer = 1;
    return true;
}

static bool find_open_axis(struct raw *raw, struct value *shape, struct error *err)
{
    int axis = 0;

    raw->open_axis = -1;
    if (shape->kind != VALUE_LIST)
        return open_length(raw, shape, axis, err);
    VALUE_FOR_EACH (length, shape)
        if (!open_length(raw, length, axis++, err))
            return false;
    return true;
}

/* The query is a part reference in another spelling. */
bool raw_open(struct raw *raw, struct exchange *exchange, struct error *err)
{
    struct arena *arena = &exchange->arena;
    struct value *args = exchange->args;
    struct value *reference = value_new(arena, VALUE_OBJECT);
    const struct value *text = value_take(args, "shape");
    struct value *shape = query_read(arena, PARAM_INTS, text ? text->string : "-1");

    value_append(reference, value_take(args, "dtype"));
    value_append(reference, value_take(args, "order"));
    value_set(reference, "shape", shape);
    value_set(reference, "part", value_int(arena, 0));
    value_set(args, "x", reference);
    if (arena->exhausted)
        return error_no_memory(err);
    return find_open_axis(raw, shape, err) && parts_resolve(arena, args, 1, &raw->parts, err);
}

bool raw_infer(struct raw *raw, size_t size_bytes, const struct text *start, struct error *err)
{
    struct value_array *array = raw->parts.items[0];
    const size_t step_bytes = shape_bytes(&array->shape, array->dtype);
    const char *format = foreign_name(start->bytes, start->length, dtype_size(array->dtype));

    /* With the whole shape, a header would have made the body too long. Here nothing would tell. */
    if (format)
        return error_set(err, ERROR_INVALID_FORMAT, NULL,
                         "dtype announces bare elements, but the body looks like %s; leave dtype "
                         "out, or give the whole shape if these bytes are the elements",
                         format);
    if (step_bytes == 0)
        return error_invalid(err, "shape", "a length of -1 cannot be inferred beside one of 0");
    if (size_bytes % step_bytes != 0)
        return error_set(err, ERROR_INVALID_FORMAT, NULL,
                         "dtype and shape call for a multiple of %zu bytes, but the body has %zu",
                         step_bytes, size_bytes);
    array->shape.dims[raw->open_axis] = (int64_t)(size_bytes / step_bytes);
    return shape_check(&array->shape, array->dtype, "shape", err);
}
