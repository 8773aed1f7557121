#include "engine/bind/literal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ops/base/casts.h"

/* One pass over nested lists. With no `next` it only checks them, so that nothing is allocated for
 * a shape that the data does not fill. */
struct reader {
    struct shape nesting;
    enum dtype dtype;
    bool typed;
    char *next;
    unsigned kinds; /* of the values seen */
    bool negative, oversized, overflowed;
    int position[MAX_DIMS]; /* of the item being read */
    const char *param;
    struct error *err;
};

bool literal_scalar(const struct value *value, enum dtype *dtype, union scalar *scalar)
{
    static const struct {
        const char *name;
        double real;
    } non_finite[] = {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}};

    *dtype = DTYPE_FLOAT64;
    *scalar = (union scalar){.re = 0};
    if (value->kind == VALUE_BOOL) {
        *dtype = DTYPE_BOOL;
        scalar->i = value->boolean;
    } else if (value->kind == VALUE_INT || value->kind == VALUE_UINT) {
        *dtype = value->kind == VALUE_INT ? DTYPE_INT64 : DTYPE_UINT64;
        scalar->i = value->integer;
    } else if (value->kind == VALUE_REAL) {
        scalar->re = value->real;
    } else if (value->kind == VALUE_COMPLEX) {
        *dtype = DTYPE_COMPLEX128;
        *scalar = (union scalar){.re = value->real, .im = value->imaginary};
    } else {
        for (size_t i = 0; value->kind == VALUE_STRING && i < COUNT_OF(non_finite); i++)
            if (strcmp(value->string, non_finite[i].name) == 0) {
                scalar->re = non_finite[i].real;
                return true;
            }
        return false;
    }
    return true;
}

struct place {
    char text[64 + MAX_DIMS * 13];
};

/* As "x[2][0]", down to `depth` axes. */
static struct place place_of(const struct reader *reader, int depth)
{
    struct place place;
    size_t length = (size_t)snprintf(place.text, sizeof place.text, "%.63s", reader->param);

    for (int i = 0; i < depth; i++)
        length += (size_t)snprintf(place.text + length, sizeof place.text - length, "[%d]",
                                   reader->position[i]);
    return place;
}

static bool refuse_item(const struct reader *reader, const struct value *value)
{
    const struct place place = place_of(reader, reader->nesting.ndim);

    if (value->kind == VALUE_STRING)
        return error_invalid(reader->err, reader->param,
                             "%s is the string \"%.40s\", where a number belongs; numbers take no "
                             "quotes, except \"NaN\" for a missing one, \"Infinity\" and "
                             "\"-Infinity\"",
                             place.text, value->string);
    return error_invalid(reader->err, reader->param, "%s is %s, where a number belongs%s",
                         place.text, value_kind_name(value),
                         value->kind == VALUE_NULL   ? "; write \"NaN\" for a missing one"
                         : value->kind == VALUE_LIST ? "; lists must nest evenly"
                                                     : "");
}

static bool read_number(struct reader *reader, const struct value *value, enum dtype dtype,
                        union scalar *scalar)
{
    const bool oversized = value->kind == VALUE_REAL && value->is_oversized;
    enum dtype own;

    if (!literal_scalar(value, &own, scalar))
        return refuse_item(reader, value);
    reader->kinds |= oversized ? KIND_SIGNED : dtype_kind(own);
    reader->negative |= own == DTYPE_INT64 && scalar->i < 0;
    reader->oversized |= oversized;
    if (reader->typed && own == DTYPE_COMPLEX128 && dtype_kind(dtype) != KIND_COMPLEX)
        return error_invalid(reader->err, reader->param, "%s is complex, which is not a %s",
                             place_of(reader, reader->nesting.ndim).text, dtype_name(dtype));
    if (reader->typed &&
        (!scalar_fits(*scalar, own, dtype) || (oversized && dtype_is(dtype, KINDS_EXACT))))
        return error_invalid(reader->err, reader->param, "%s is %s%.17g, which is not a %s",
                             place_of(reader, reader->nesting.ndim).text, oversized ? "about " : "",
                             scalar_cast(*scalar, own, DTYPE_FLOAT64).re, dtype_name(dtype));
    if (reader->typed && reader->next)
        reader->overflowed |= cast_overflows(*scalar, own, reader->dtype);
    *scalar = scalar_cast(*scalar, own, dtype);
    return true;
}

static bool read_element(struct reader *reader, const struct value *value)
{
    union scalar scalar, imaginary;

    if (dtype_is(reader->dtype, KIND_COMPLEX) && value->kind == VALUE_LIST) {
        if (value->count != 2)
            return error_invalid(reader->err, reader->param,
                                 "a complex number is [re, im], and %s is a list of %d",
                                 place_of(reader, reader->nesting.ndim).text, value->count);
        if (!read_number(reader, value->first, DTYPE_FLOAT64, &scalar) ||
            !read_number(reader, value->last, DTYPE_FLOAT64, &imaginary))
            return false;
        scalar.im = imaginary.re;
    } else if (!read_number(reader, value, reader->dtype, &scalar)) {
        return false;
    }
    if (reader->next) {
        scalar_store(reader->dtype, reader->next, scalar);
        reader->next += dtype_size(reader->dtype);
    }
    return true;
}

static bool refuse_row(const struct reader *reader, const struct value *value, int axis)
{
    char found[64];

    if (value->kind == VALUE_LIST)
        snprintf(found, sizeof found, "has %d", value->count);
    else if (value->kind == VALUE_STRING)
        snprintf(found, sizeof found, "is the string \"%.40s\"", value->string);
    else
        snprintf(found, sizeof found, "is %s", value_kind_name(value));
    return error_invalid(reader->err, reader->param,
                         "%s does not have shape %s: every list on axis %d needs %" PRId64
                         " items, and %s %s",
                         reader->param, shape_format(&reader->nesting).text, axis,
                         reader->nesting.dims[axis], place_of(reader, axis).text, found);
}

static bool read_nested(struct reader *reader, const struct value *value, int axis)
{
    if (axis == reader->nesting.ndim)
        return read_element(reader, value);
    if (value->kind != VALUE_LIST || value->count != reader->nesting.dims[axis])
        return refuse_row(reader, value, axis);
    reader->position[axis] = 0;
    VALUE_FOR_EACH (item, value) {
        if (!read_nested(reader, item, axis + 1))
            return false;
        reader->position[axis]++;
    }
    return true;
}

static bool is_element(const struct value *value, enum dtype dtype)
{
    return value->kind != VALUE_LIST ||
           (dtype_is(dtype, KIND_COMPLEX) && value->first && value->first->kind != VALUE_LIST);
}

static bool find_nesting(struct reader *reader, const struct value *value)
{
    for (; value && !is_element(value, reader->dtype); value = value->first) {
        if (reader->nesting.ndim == MAX_DIMS)
            return error_invalid(reader->err, reader->param, "%s has more than %d dimensions",
                                 reader->param, MAX_DIMS);
        reader->nesting.dims[reader->nesting.ndim++] = value->count;
    }
    return true;
}

static bool fill(struct arena *arena, struct reader *reader, const struct value *value,
                 struct numbers *numbers)
{
    reader->next = arena_alloc(arena, shape_bytes(&reader->nesting, reader->dtype));
    *numbers = (struct numbers){reader->dtype, reader->nesting, reader->next};
    return reader->next ? read_nested(reader, value, 0) : error_no_memory(reader->err);
}

bool literal_untyped(struct arena *arena, const struct value *value, const char *param,
                     struct numbers *numbers, struct error *err)
{
    struct reader reader = {.dtype = DTYPE_FLOAT64, .param = param, .err = err};

    if (!find_nesting(&reader, value) || !read_nested(&reader, value, 0))
        return false;
    const bool is_exact = reader.kinds && !(reader.kinds & KINDS_INEXACT);
    const bool is_unsigned = reader.kinds & KIND_UNSIGNED;
    const bool oversized = is_exact && (reader.oversized || (is_unsigned && reader.negative));
    if (reader.kinds == KIND_BOOL)
        reader.dtype = DTYPE_BOOL;
    else if (reader.kinds & KIND_COMPLEX)
        reader.dtype = DTYPE_COMPLEX128;
    else if (is_exact && !oversized)
        reader.dtype = is_unsigned ? DTYPE_UINT64 : DTYPE_INT64;
    if (!fill(arena, &reader, value, numbers))
        return false;
    numbers->loss = oversized ? LOSS_OVERSIZED : LOSS_NONE;
    return true;
}

bool literal_typed(struct arena *arena, enum dtype dtype, const struct shape *shape,
                   const struct value *data, const char *param, struct numbers *numbers,
                   struct error *err)
{
    struct reader reader = {.dtype = dtype, .typed = true, .param = param, .err = err};

    if (shape && !shape_check(shape, dtype, param, err))
        return false;
    if (shape && data->kind == VALUE_LIST && data->count == shape_count(shape) &&
        (!data->first || is_element(data->first, dtype)))
        reader.nesting = (struct shape){1, {data->count}};
    else if (shape)
        reader.nesting = *shape;
    else if (!find_nesting(&reader, data))
        return false;
    if (!read_nested(&reader, data, 0) || !fill(arena, &reader, data, numbers))
        return false;
    if (shape)
        numbers->shape = *shape;
    numbers->loss = reader.overflowed ? LOSS_OVERFLOWED : LOSS_NONE;
    return true;
}
