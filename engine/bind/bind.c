#include "engine/bind/bind.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/bind/literal.h"
#include "engine/bind/name.h"
#include "engine/bind/suggest.h"

/* A string that is no number. In a list of one it must be a valid name too, or else it is more
 * likely a mistake in a literal. */
static const char *array_name(const struct value *value)
{
    const char *word = value_word(value);
    struct error ignored;
    enum dtype dtype;
    union scalar scalar;

    if (!word || literal_scalar(value_unwrap(value), &dtype, &scalar))
        return NULL;
    return value->kind == VALUE_STRING || name_check(word + (*word == '$'), NULL, &ignored) ? word
                                                                                            : NULL;
}

/* Where a number belongs, digits in quotes are more likely a mistake than a name. */
static bool names_array(const struct value *value)
{
    const char *name = array_name(value);
    struct error ignored;
    char *end = NULL;

    if (!name)
        return false;
    (void)strtod(name, &end);
    return *end && name_check(name + (*name == '$'), NULL, &ignored);
}

/* Whether the value, where a number belongs, is a name or a typed literal with no dimensions. */
static bool stands_for_number(const struct value *value)
{
    const struct value *data = value_find(value, "data"), *shape = value_find(value, "shape");

    if (value->kind != VALUE_OBJECT)
        return names_array(value);
    return shape ? shape->kind == VALUE_LIST && shape->count == 0
                 : data && data->kind != VALUE_LIST;
}

static bool refuse_array(const struct binder *binder, const struct param *param, const char *what)
{
    return error_invalid(binder->err, param->name,
                         "%s must be %s, not a string; no array can stand for a number that "
                         "decides a shape or how a call runs",
                         param->kind == PARAM_SLICES ? "each part of a range" : param->name, what);
}

static bool bind_array(struct binder *binder, const struct param *param, const struct value *value,
                       struct tensor **member);

static bool expected(const struct binder *binder, const struct param *param, const char *what,
                     const struct value *value)
{
    return error_invalid(binder->err, param->name, "%s must be %s, not %s", param->name, what,
                         value_kind_name(value));
}

static bool read_scalar(const struct value *value, enum dtype *dtype, union scalar *scalar)
{
    if (value->kind != VALUE_ARRAY)
        return value->kind != VALUE_COMPLEX && literal_scalar(value, dtype, scalar);
    if (!value->array->bytes || shape_count(&value->array->shape) != 1)
        return false;
    *dtype = value->array->dtype;
    *scalar = scalar_load(*dtype, value->array->bytes);
    return !dtype_is(*dtype, KIND_COMPLEX);
}

static bool bind_bool(struct binder *binder, const struct param *param, const struct value *value,
                      bool *member)
{
    enum dtype dtype;
    union scalar scalar;

    if (!read_scalar(value, &dtype, &scalar) || !scalar_fits(scalar, dtype, DTYPE_BOOL))
        return expected(binder, param, "true or false", value);
    *member = scalar_cast(scalar, dtype, DTYPE_BOOL).i != param->negates;
    return true;
}

static bool bind_int(struct binder *binder, const struct param *param, const struct value *value,
                     int64_t *member)
{
    enum dtype dtype;
    union scalar scalar;

    if (!read_scalar(value, &dtype, &scalar) || dtype == DTYPE_BOOL)
        return names_array(value) ? refuse_array(binder, param, "an integer")
                                  : expected(binder, param, "an integer", value);
    if (!scalar_fits(scalar, dtype, DTYPE_INT64) ||
        (value->kind == VALUE_REAL && value->is_oversized))
        return error_invalid(binder->err, param->name, "%s must be a 64-bit integer, not %.17g",
                             param->name, scalar_cast(scalar, dtype, DTYPE_FLOAT64).re);
    *member = scalar_cast(scalar, dtype, DTYPE_INT64).i;
    if (param->has_min && *member < param->min)
        return error_invalid(binder->err, param->name,
                             "%s must be at least %" PRId64 ", not %" PRId64, param->name,
                             param->min, *member);
    return true;
}

static bool bind_real(struct binder *binder, const struct param *param, const struct value *value,
                      double *member)
{
    enum dtype dtype;
    union scalar scalar;

    if (!read_scalar(value, &dtype, &scalar) || dtype == DTYPE_BOOL)
        return names_array(value) ? refuse_array(binder, param, "a number")
                                  : expected(binder, param, "a number", value);
    *member = scalar_cast(scalar, dtype, DTYPE_FLOAT64).re;
    if (param->has_min && !(*member >= (double)param->min))
        return error_invalid(binder->err, param->name, "%s must be at least %" PRId64 ", not %g",
                             param->name, param->min, *member);
    return true;
}

static bool bind_string(struct binder *binder, const struct param *param, const struct value *value,
                        const char **member)
{
    if (value->kind != VALUE_STRING)
        return expected(binder, param, "a string", value);
    *member = value->string;
    return param->kind != PARAM_NAME || name_check(value->string, param->name, binder->err);
}

static bool bind_choice(struct binder *binder, const struct param *param, const struct value *value,
                        const char *const *choices, int *member)
{
    char known[400] = "";

    if (value->kind != VALUE_STRING)
        return expected(binder, param, "a string", value);
    for (*member = 0; choices[*member]; ++*member)
        if (strcmp(choices[*member], value->string) == 0)
            return true;
    for (int i = 0; choices[i]; i++)
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", i ? ", " : "",
                 choices[i]);
    return error_invalid(binder->err, param->name, "%s cannot be \"%.40s\"; use one of %s",
                         param->name, value->string, known);
}

static bool bind_real_or_choice(struct binder *binder, const struct param *param,
                                const struct value *value, struct real_or_enum *member)
{
    enum dtype dtype;
    union scalar scalar;

    member->choice = -1;
    if (value->kind == VALUE_STRING && !literal_scalar(value, &dtype, &scalar))
        return bind_choice(binder, param, value, param->choices, &member->choice);
    return bind_real(binder, param, value, &member->real);
}

static bool bind_dtype(struct binder *binder, const struct param *param, const struct value *value,
                       enum dtype *member)
{
    int choice = 0;

    if (!bind_choice(binder, param, value, dtype_names, &choice))
        return false;
    *member = (enum dtype)choice;
    return true;
}

static bool bind_device(struct binder *binder, const struct param *param, const struct value *value,
                        struct device **member)
{
    int64_t index = 0;

    *member = NULL;
    if (param->kind == PARAM_PLACE && value->kind == VALUE_STRING)
        return strcmp(value->string, "host") == 0 ||
               error_invalid(binder->err, param->name,
                             "%s must be a device's index or \"host\", not \"%.40s\"", param->name,
                             value->string);
    if (!bind_int(binder, param, value, &index))
        return false;
    if (index < 0 || index >= binder->pool->device_count)
        return error_invalid(binder->err, param->name,
                             "there is no device %" PRId64 "; this server has 0 to %d", index,
                             binder->pool->device_count - 1);
    *member = &binder->pool->devices[index];
    return true;
}

static bool bind_ints(struct binder *binder, const struct param *param, const struct value *value,
                      struct int_list *member)
{
    if (value->kind != VALUE_LIST)
        return bind_int(binder, param, value, &member->items[member->count++]);
    if (value->count > (int)COUNT_OF(member->items))
        return error_invalid(binder->err, param->name, "%s has %d items, which is too many",
                             param->name, value->count);
    VALUE_FOR_EACH (item, value)
        if (!bind_int(binder, param, item, &member->items[member->count++]))
            return false;
    return true;
}

/* An entry of an index that is no range. */
static bool bind_position(struct binder *binder, const struct param *param,
                          const struct value *value, struct slice *slice)
{
    const char *word = value->kind == VALUE_STRING ? value->string : "";
    const bool is_data = value->kind == VALUE_ARRAY || value->kind == VALUE_OBJECT;

    slice->kind = strcmp(word, SLICE_ELLIPSIS_WORD) == 0   ? SLICE_ELLIPSIS
                  : strcmp(word, SLICE_NEW_AXIS_WORD) == 0 ? SLICE_NEW_AXIS
                                                           : SLICE_POSITION;
    if (slice->kind != SLICE_POSITION)
        return true;
    return (param->varies && stands_for_number(value)) || (param->selects && is_data)
               ? bind_array(binder, param, value, &slice->array)
               : bind_int(binder, param, value, &slice->start);
}

static bool bind_slice(struct binder *binder, const struct param *param, const struct value *value,
                       struct slice *slice)
{
    int64_t *const bounds[] = {&slice->start, &slice->stop, &slice->step};
    bool present[COUNT_OF(bounds)] = {false};
    size_t i = 0;

    slice->step = 1;
    if (value->kind == VALUE_NULL)
        return true;
    if (value->kind != VALUE_LIST)
        return bind_position(binder, param, value, slice);
    VALUE_FOR_EACH (item, value) {
        if (i == COUNT_OF(bounds))
            return error_invalid(binder->err, param->name, "a range is [start, stop, step]");
        present[i] = item->kind != VALUE_NULL;
        if (present[i] && !bind_int(binder, param, item, bounds[i]))
            return false;
        i++;
    }
    slice->has_start = present[0];
    slice->has_stop = present[1];
    return slice->step != 0 || error_invalid(binder->err, param->name, "a step cannot be zero");
}

static bool bind_slices(struct binder *binder, const struct param *param, const struct value *value,
                        struct slice_list *member)
{
    if (value->kind != VALUE_LIST)
        return bind_slice(binder, param, value, &member->items[member->count++]);
    if (value->count > MAX_SLICES)
        return error_invalid(binder->err, param->name, "%s has more than %d entries", param->name,
                             MAX_SLICES);
    VALUE_FOR_EACH (item, value)
        if (!bind_slice(binder, param, item, &member->items[member->count++]))
            return false;
    return true;
}

static bool bind_typed_literal(struct binder *binder, const struct param *param,
                               const struct value *value, struct numbers *numbers)
{
    struct literal_args {
        enum dtype dtype;
        struct int_list shape;
        const struct value *data;
    } args = {0};
    static const struct param params[] = {
        {PARAM(literal_args, shape, PARAM_INTS), AT_LEAST(0)},
        {PARAM(literal_args, dtype, PARAM_DTYPE), .required = true},
        {PARAM(literal_args, data, PARAM_ANY)},
        {0},
    };
    struct binding binding = {params, &args, 0};
    struct shape shape = {0};

    if (!bind_object(binder, value, "an array literal", &binding, 1)) {
        error_prefix(binder->err, "in %s: ", param->name);
        snprintf(binder->err->param, sizeof binder->err->param, "%s", param->name);
        return false;
    }
    if (args.shape.count > MAX_DIMS)
        return error_invalid(binder->err, param->name, "%s has more than %d dimensions",
                             param->name, MAX_DIMS);
    for (; shape.ndim < args.shape.count; shape.ndim++)
        shape.dims[shape.ndim] = args.shape.items[shape.ndim];
    if (!args.data) {
        *numbers = (struct numbers){args.dtype, shape};
        return (binding.given & 1 &&
                (param->kind != PARAM_NUMBERS || (param->varies && shape.ndim == 0)))
                   ? shape_check(&shape, args.dtype, param->name, binder->err)
                   : error_invalid(binder->err, param->name,
                                   "in %s: an array literal needs the argument \"data\"",
                                   param->name);
    }
    return literal_typed(binder->arena, args.dtype, binding.given & 1 ? &shape : NULL, args.data,
                         param->name, numbers, binder->err);
}

static bool bind_numbers(struct binder *binder, const struct param *param,
                         const struct value *value, struct numbers *member)
{
    if (value->kind == VALUE_OBJECT)
        return bind_typed_literal(binder, param, value, member);
    if (param->kind == PARAM_NUMBERS && names_array(value))
        return refuse_array(binder, param, "a number");
    if (value->kind != VALUE_ARRAY)
        return literal_untyped(binder->arena, value, param->name, member, binder->err);
    if (value->array->buffer || value->array->fortran)
        return expected(binder, param, "a few numbers in row-major order", value);
    *member = (struct numbers){value->array->dtype, value->array->shape, value->array->bytes};
    return true;
}

static bool bind_array(struct binder *binder, const struct param *param, const struct value *value,
                       struct tensor **member)
{
    struct operand *operand = arena_alloc(binder->arena, sizeof *operand);
    struct numbers numbers = {0};

    if (!operand)
        return error_no_memory(binder->err);
    operand->param = param;
    operand->tensor = member;
    *(binder->last_operand ? &binder->last_operand->next : &binder->operands) = operand;
    binder->last_operand = operand;
    if (value->kind == VALUE_ARRAY) {
        operand->data = *value->array;
        return shape_check(&operand->data.shape, operand->data.dtype, param->name, binder->err);
    }
    operand->name = array_name(value);
    if (operand->name)
        return name_check(operand->name + (*operand->name == '$'), param->name, binder->err);
    if (!bind_numbers(binder, param, value, &numbers))
        return false;
    operand->loss = numbers.loss;
    operand->untyped = value->kind != VALUE_OBJECT;
    operand->lacks_data = !numbers.bytes;
    operand->data = (struct value_array){numbers.dtype, numbers.shape, .bytes = numbers.bytes};
    return true;
}

static bool bind_arrays(struct binder *binder, const struct param *param, const struct value *value,
                        struct tensor_list *member)
{
    if (value->kind != VALUE_LIST)
        return expected(binder, param, "a list of arrays", value);
    member->items = arena_alloc(binder->arena, (size_t)value->count * sizeof(struct tensor *));
    if (!member->items)
        return error_no_memory(binder->err);
    VALUE_FOR_EACH (item, value) {
        if (item->kind != VALUE_NULL || !param->has_gaps)
            if (!bind_array(binder, param, item, &member->items[member->count]))
                return false;
        member->count++;
    }
    return true;
}

bool bind_value(struct binder *binder, const struct param *param, const struct value *value,
                void *member)
{
    if (param->varies && param->kind != PARAM_SLICES && stands_for_number(value))
        return bind_array(binder, param, value, &((struct variable *)member)->array);
    switch (param->kind) {
    case PARAM_BOOL:
        return bind_bool(binder, param, value_unwrap(value), member);
    case PARAM_INT:
        return bind_int(binder, param, value_unwrap(value), member);
    case PARAM_REAL:
        return bind_real(binder, param, value_unwrap(value), member);
    case PARAM_STRING:
    case PARAM_NAME:
        return bind_string(binder, param, value_unwrap(value), member);
    case PARAM_ENUM:
        return bind_choice(binder, param, value_unwrap(value), param->choices, member);
    case PARAM_REAL_OR_ENUM:
        return bind_real_or_choice(binder, param, value_unwrap(value), member);
    case PARAM_DTYPE:
        return bind_dtype(binder, param, value_unwrap(value), member);
    case PARAM_DEVICE:
    case PARAM_PLACE:
        return bind_device(binder, param, value_unwrap(value), member);
    case PARAM_INTS:
        return bind_ints(binder, param, value, member);
    case PARAM_NUMBERS:
        return bind_numbers(binder, param, value, member);
    case PARAM_SLICES:
        return bind_slices(binder, param, value, member);
    case PARAM_ARRAY:
        return bind_array(binder, param, value, member);
    case PARAM_ARRAYS:
        return bind_arrays(binder, param, value, member);
    case PARAM_OBJECT:
        return bind_object(binder, value, param->name, &(struct binding){param->fields, member, 0},
                           1);
    case PARAM_ANY:
        break;
    }
    *(const struct value **)member = value;
    return true;
}

static bool refuse_key(const struct binder *binder, const char *key, const char *owner,
                       const struct binding *bindings, int binding_count)
{
    struct suggestion suggestion = {.given = key};
    char known[400] = "";

    for (int i = 0; i < binding_count; i++)
        for (const struct param *param = bindings[i].params; param && param->name; param++) {
            suggestion_offer(&suggestion, param->name);
            snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s",
                     !*known                       ? ""
                     : param == bindings[i].params ? "; also "
                                                   : ", ",
                     param->name);
        }
    if (!*known)
        return error_invalid(binder->err, key, "%s takes no arguments", owner);
    if (!suggestion.nearest)
        return error_invalid(binder->err, key, "%s has no argument \"%.64s\"; it takes %s", owner,
                             key, known);
    return error_invalid(binder->err, key, "%s has no argument \"%.64s\"; the nearest is \"%s\"",
                         owner, key, suggestion.nearest);
}

/* The other key for the same member, if there is one and it was given. */
static const struct param *given_opposite(const struct binding *binding, const struct param *param)
{
    for (int i = 0; param->kind == PARAM_BOOL && binding->params[i].name; i++)
        if (binding->given >> i & 1 && binding->params[i].offset == param->offset)
            return &binding->params[i];
    return NULL;
}

static bool bind_param(struct binder *binder, struct binding *binding, const struct param *param,
                       const struct value *value)
{
    const struct param *opposite = given_opposite(binding, param);
    void *member = (char *)binding->args + param->offset;
    const bool earlier = opposite && *(bool *)member;

    binding->given |= UINT64_C(1) << (param - binding->params);
    return bind_value(binder, param, value, member) &&
           (!opposite || *(bool *)member == earlier ||
            error_invalid(binder->err, param->name, "%s contradicts %s; give one of them",
                          param->name, opposite->name));
}

static bool bind_item(struct binder *binder, const struct value *object, const struct value *item,
                      const char *owner, struct binding *bindings, int binding_count)
{
    if (value_find(object, item->key) != item)
        return error_invalid(binder->err, item->key, "\"%.64s\" is given twice", item->key);
    for (struct binding *binding = bindings; binding < bindings + binding_count; binding++)
        for (const struct param *param = binding->params; param && param->name; param++) {
            if (strcmp(param->name, item->key) != 0)
                continue;
            if (item->kind == VALUE_NULL)
                return true;
            return bind_param(binder, binding, param, item);
        }
    return refuse_key(binder, item->key, owner, bindings, binding_count);
}

static void apply_default(const struct param *param, void *member)
{
    if (param->kind == PARAM_BOOL)
        *(bool *)member = param->fallback != 0;
    else if (param->kind == PARAM_INT)
        *(int64_t *)member = (int64_t)param->fallback;
    else if (param->kind == PARAM_REAL)
        *(double *)member = param->fallback;
    else if (param->kind == PARAM_ENUM)
        *(int *)member = (int)param->fallback;
    else if (param->kind == PARAM_DTYPE)
        *(enum dtype *)member = (enum dtype)param->fallback;
}

bool bind_object(struct binder *binder, const struct value *object, const char *owner,
                 struct binding *bindings, int binding_count)
{
    if (object->kind != VALUE_OBJECT)
        return error_invalid(binder->err, NULL, "%s takes an object of arguments, not %s", owner,
                             value_kind_name(object));
    VALUE_FOR_EACH (item, object)
        if (!bind_item(binder, object, item, owner, bindings, binding_count))
            return false;
    for (const struct binding *binding = bindings; binding < bindings + binding_count; binding++)
        for (const struct param *param = binding->params; param && param->name; param++) {
            if (param->negates || params_given(binding->params, binding->given, param->offset))
                continue;
            if (param->required)
                return error_invalid(binder->err, param->name, "%s needs the argument \"%s\"",
                                     owner, param->name);
            apply_default(param, (char *)binding->args + param->offset);
        }
    return true;
}
