#include "server/wire/json_write.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/wire/utf8.h"

struct writer {
    struct text *text;
    int levels;
    struct error *err;
};

static void write_string(struct text *text, const char *string)
{
    const char *end = string + strlen(string), *unwritten = string;

    text_add(text, "\"");
    for (const char *at = string; at < end;) {
        const size_t length = utf8_length(at, (size_t)(end - at));

        if (length > 0 && (unsigned char)*at >= ' ' && *at != '"' && *at != '\\') {
            at += length;
            continue;
        }
        text_append(text, unwritten, (size_t)(at - unwritten));
        if (length == 0)
            text_add(text, "\\ufffd");
        else
            text_printf(text, *at < ' ' ? "\\u%04x" : "\\%c", *at);
        unwritten = ++at;
    }
    text_append(text, unwritten, (size_t)(end - unwritten));
    text_add(text, "\"");
}

static void write_digits(struct text *text, bool negative, uint64_t magnitude)
{
    char digits[24];
    char *const end = digits + sizeof digits, *at = end;

    do
        *--at = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (negative)
        *--at = '-';
    text_append(text, at, (size_t)(end - at));
}

static void write_integer(struct text *text, int64_t integer)
{
    write_digits(text, integer < 0, integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer);
}

static double round_to(enum dtype dtype, double real)
{
    double element;

    scalar_store(dtype, &element, (union scalar){.re = real});
    return scalar_load(dtype, &element).re;
}

/* Writes the first of a few precisions that reads back as the same `dtype` value. */
static void write_real(struct text *text, double real, enum dtype dtype)
{
    static const int fewest_digits[] = {
        [DTYPE_FLOAT16] = 3, [DTYPE_FLOAT32] = 6, [DTYPE_FLOAT64] = 15};
    char digits[32];

    if (isnan(real)) {
        text_add(text, "\"NaN\"");
    } else if (isinf(real)) {
        text_add(text, real > 0 ? "\"Infinity\"" : "\"-Infinity\"");
    } else if (fabs(real) < 1e15 && real == trunc(real)) {
        write_digits(text, signbit(real), (uint64_t)fabs(real));
        text_add(text, ".0");
    } else {
        for (int precision = fewest_digits[dtype]; precision <= 17; precision++) {
            snprintf(digits, sizeof digits, "%.*g", precision, real);
            if (round_to(dtype, strtod(digits, NULL)) == real)
                break;
        }
        text_add(text, digits);
        if (!strpbrk(digits, ".e"))
            text_add(text, ".0");
    }
}

static void write_complex(struct text *text, double re, double im, enum dtype part_dtype)
{
    text_add(text, "[");
    write_real(text, re, part_dtype);
    text_add(text, ",");
    write_real(text, im, part_dtype);
    text_add(text, "]");
}

static void write_element(struct text *text, enum dtype dtype, const void *element)
{
    const union scalar scalar = scalar_load(dtype, element);

    switch (dtype_kind(dtype)) {
    case KIND_BOOL:
        text_add(text, scalar.i ? "true" : "false");
        break;
    case KIND_SIGNED:
        write_integer(text, scalar.i);
        break;
    case KIND_UNSIGNED:
        write_digits(text, false, scalar.u);
        break;
    case KIND_FLOAT:
        write_real(text, scalar.re, dtype);
        break;
    case KIND_COMPLEX:
        write_complex(text, scalar.re, scalar.im, dtype_real(dtype));
        break;
    }
}

/* `position` counts elements from the start of `data`. */
static void write_axis(struct text *text, const struct value_array *array, const char *data,
                       int axis, int64_t position)
{
    const struct shape *shape = &array->shape;

    if (axis == shape->ndim) {
        write_element(text, array->dtype, data + (size_t)position * dtype_size(array->dtype));
        return;
    }
    const int64_t stride =
        array->fortran ? shape_span(shape, 0, axis) : shape_span(shape, axis + 1, shape->ndim);
    text_add(text, "[");
    for (int64_t i = 0; i < shape->dims[axis]; i++) {
        if (i > 0)
            text_add(text, ",");
        write_axis(text, array, data, axis + 1, position + i * stride);
    }
    text_add(text, "]");
}

static bool write_array(struct text *text, const struct value_array *array, struct error *err)
{
    const size_t size_bytes = shape_bytes(&array->shape, array->dtype);
    char *data = malloc(MAX(size_bytes, 1));

    if (!data)
        return error_no_memory(err);
    const bool ok = value_array_read(array, 0, data, size_bytes, err);
    if (ok) {
        text_printf(text, "{\"dtype\":\"%s\",\"shape\":[", dtype_name(array->dtype));
        for (int i = 0; i < array->shape.ndim; i++) {
            text_add(text, i > 0 ? "," : "");
            write_integer(text, array->shape.dims[i]);
        }
        text_add(text, "],\"data\":");
        write_axis(text, array, data, 0, 0);
        text_add(text, "}");
    }
    free(data);
    return ok;
}

static bool write_value(const struct writer *writer, const struct value *value, int depth);

static bool write_items(const struct writer *writer, const struct value *parent, int depth)
{
    const bool is_object = parent->kind == VALUE_OBJECT;
    const bool indented = depth < writer->levels && parent->first;
    struct text *text = writer->text;

    text_add(text, is_object ? "{" : "[");
    VALUE_FOR_EACH (item, parent) {
        if (indented)
            text_printf(text, "\n%*s", 2 * (depth + 1), "");
        if (is_object) {
            write_string(text, item->key);
            text_add(text, indented ? ": " : ":");
        }
        if (!write_value(writer, item, depth + 1))
            return false;
        if (item->next)
            text_add(text, ",");
    }
    if (indented)
        text_printf(text, "\n%*s", 2 * depth, "");
    text_add(text, is_object ? "}" : "]");
    return true;
}

static bool write_value(const struct writer *writer, const struct value *value, int depth)
{
    struct text *text = writer->text;

    switch (value->kind) {
    case VALUE_NULL:
        text_add(text, "null");
        break;
    case VALUE_BOOL:
        text_add(text, value->boolean ? "true" : "false");
        break;
    case VALUE_INT:
        write_integer(text, value->integer);
        break;
    case VALUE_UINT:
        write_digits(text, false, value->big);
        break;
    case VALUE_REAL:
        write_real(text, value->real, DTYPE_FLOAT64);
        break;
    case VALUE_COMPLEX:
        write_complex(text, value->real, value->imaginary, DTYPE_FLOAT64);
        break;
    case VALUE_STRING:
        write_string(text, value->string);
        break;
    case VALUE_LIST:
    case VALUE_OBJECT:
        return write_items(writer, value, depth);
    case VALUE_ARRAY:
        return write_array(text, value->array, writer->err);
    case VALUE_JSON:
        text_add(text, value->string);
        break;
    }
    return true;
}

bool json_write_indented(struct text *text, const struct value *value, int levels,
                         struct error *err)
{
    const struct writer writer = {text, levels, err};

    return write_value(&writer, value, 0) && (!text->failed || error_no_memory(err));
}

bool json_write(struct text *text, const struct value *value, struct error *err)
{
    return json_write_indented(text, value, 0, err);
}

static void add_cost(const struct value *value, struct json_cost *cost)
{
    if (value->kind == VALUE_LIST || value->kind == VALUE_OBJECT) {
        VALUE_FOR_EACH (item, value)
            add_cost(item, cost);
    } else if (value->kind == VALUE_ARRAY) {
        const struct shape *shape = &value->array->shape;
        int64_t items = 1, brackets = 0;

        for (int axis = 0; axis < shape->ndim && shape->dims[axis] > 0; axis++) {
            brackets += 3 * items;
            items *= shape->dims[axis];
        }
        /* An element's text is about three times its bytes, which are copied too. The bounds only
         * keep the sums from overflowing. */
        const size_t size_bytes = (size_t)items * (4 * dtype_size(value->array->dtype) + 5);
        cost->elements = MIN(cost->elements + items, INT64_MAX / 2);
        cost->size_bytes = MIN(cost->size_bytes + size_bytes + (size_t)brackets, SIZE_MAX / 4);
    }
}

struct json_cost json_measure(const struct value *value)
{
    struct json_cost cost = {0};

    add_cost(value, &cost);
    return cost;
}
