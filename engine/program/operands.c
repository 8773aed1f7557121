#include "engine/program/operands.h"

#include <math.h>

#include "ops/base/casts.h"

void tally_add(struct tally *tally, const struct operand *operand, const struct tensor_type *named)
{
    const struct buffer *buffer = operand->data.buffer;

    /* An empty array still has a vote. */
    if (named && named->device)
        tally->named_bytes[named->device->index] += shape_bytes(&named->shape, named->dtype) + 1;
    else if (buffer && buffer->home)
        tally->other_bytes[buffer->home->index] += buffer->size_bytes + 1;
}

static struct device *heaviest(const size_t *bytes, struct pool *pool)
{
    int best = 0;

    for (int i = 1; i < pool->device_count; i++)
        if (bytes[i] > bytes[best])
            best = i;
    return bytes[best] ? &pool->devices[best] : NULL;
}

struct device *tally_winner(const struct tally *tally, struct pool *pool)
{
    struct device *device = heaviest(tally->named_bytes, pool);

    return device ? device : heaviest(tally->other_bytes, pool);
}

static struct tensor *tensor_of(struct graph *graph, const struct value_array *data, bool stays)
{
    const struct shape stored = data->fortran ? shape_reversed(&data->shape) : data->shape;

    /* A scalar travels as a kernel's argument. NaNs keep their bits only as memory. */
    if (!data->buffer && stored.ndim == 0 && !stays)
        return tensor_parameter(graph, data->dtype, scalar_load(data->dtype, data->bytes));
    struct tensor *x =
        data->buffer ? tensor_from_array(graph, &(struct array){data->buffer, data->dtype, stored})
                     : tensor_input(graph, &(struct tensor_type){data->dtype, stored},
                                    (struct graph_input){.bytes = data->bytes ? data->bytes : ""});
    return data->fortran ? tensor_reverse_axes(x) : x;
}

/* NumPy 2's rule for Python numbers: they keep their kind, and take the arrays' precision. */
static enum dtype weak_dtype(enum dtype literal, enum dtype strong)
{
    if (dtype_is(strong, KINDS_INEXACT))
        return dtype_is(literal, KIND_COMPLEX) ? dtype_promote(strong, DTYPE_COMPLEX64)
                                               : dtype_real(strong);
    if (literal == DTYPE_BOOL || (dtype_is(literal, KINDS_INTEGER) && strong != DTYPE_BOOL))
        return strong;
    return literal;
}

/* Whether the value passes every integer on the side where the parameter bounds them. */
static bool bounds_nothing(const struct param *param, union scalar value, enum dtype dtype)
{
    const bool is_negative = scalar_cast(value, dtype, DTYPE_FLOAT64).re < 0;

    return param->bounds == (is_negative ? BOUNDS_BELOW : BOUNDS_ABOVE);
}

static void convert(struct graph *graph, const struct op *op, struct operand *operand,
                    enum dtype dtype)
{
    struct value_array *data = &operand->data;
    const int64_t count = shape_count(&data->shape);
    char *bytes =
        dtype == data->dtype ? NULL : graph_alloc(graph, shape_bytes(&data->shape, dtype));

    for (int64_t i = 0; bytes && i < count; i++) {
        const union scalar value =
            scalar_load(data->dtype, (const char *)data->bytes + i * dtype_size(data->dtype));
        union scalar converted = scalar_cast(value, data->dtype, dtype);

        if (cast_overflows(value, data->dtype, dtype))
            operand->loss = LOSS_OVERFLOWED;
        if (!scalar_fits(value, data->dtype, dtype)) {
            if (!bounds_nothing(operand->param, value, data->dtype)) {
                if (op->misfits == MISFITS_REFUSED)
                    graph_fail(
                        graph, ERROR_INVALID_ARGUMENT, operand->param->name,
                        "%.0f does not fit %s, the dtype of the other arrays; give it a dtype",
                        scalar_cast(value, data->dtype, DTYPE_FLOAT64).re, dtype_name(dtype));
                return;
            }
            converted = scalar_limit(dtype, operand->param->bounds == BOUNDS_ABOVE);
        }
        scalar_store(dtype, bytes + i * dtype_size(dtype), converted);
    }
    if (bytes)
        *data = (struct value_array){dtype, data->shape, .bytes = bytes};
}

/* What the operands that share their precision have in common. */
struct company {
    enum dtype strong; /* promoted over those that have a dtype */
    bool has_strong;
    unsigned literal_kinds; /* of the untyped ones, less bounds and oversized integers */
};

static struct company find_company(const struct operand *operands)
{
    struct company company = {DTYPE_BOOL};
    bool has_oversized = false;

    for (const struct operand *operand = operands; operand; operand = operand->next) {
        const enum dtype dtype = operand->name ? (*operand->tensor)->dtype : operand->data.dtype;

        if (operand->param->own_dtype)
            continue;
        if (!operand->untyped && !operand->is_weak) {
            company.strong = dtype_promote(company.strong, dtype);
            company.has_strong = true;
        } else if (operand->loss == LOSS_OVERSIZED ||
                   (operand->param->bounds && dtype == DTYPE_UINT64)) {
            has_oversized = true;
        } else {
            company.literal_kinds |= dtype_kind(dtype);
        }
    }
    /* Left to themselves, int64 and uint64 literals would promote each other to float64. */
    const bool is_unsigned = company.literal_kinds & KIND_UNSIGNED;
    if (!company.has_strong && company.literal_kinds && !(company.literal_kinds & KINDS_INEXACT) &&
        (is_unsigned || has_oversized))
        return (struct company){is_unsigned ? DTYPE_UINT64 : DTYPE_INT64, true};
    return company;
}

/* Integers beyond 64 bits were read as float64, which must not spread to other integers. */
static void type_oversized(struct graph *graph, const struct op *op, struct operand *operand,
                           const struct company *company)
{
    static const double infinities[] = {INFINITY, -INFINITY};
    const struct param *param = operand->param;
    const bool is_one = shape_count(&operand->data.shape) == 1;
    const union scalar first = scalar_load(DTYPE_FLOAT64, operand->data.bytes);
    const bool meets_integers =
        param->own_dtype ? param->kinds && !(param->kinds & KIND_FLOAT) : company->has_strong;

    if (op->misfits == MISFITS_WIDEN)
        return;
    if (!meets_integers)
        graph_warn(graph, cast_changed_values.code,
                   "integers that fit neither int64 nor uint64 were read as float64; write them "
                   "with a decimal point if that is meant");
    else if (is_one && op->misfits == MISFITS_COMPARE)
        operand->data.bytes = &infinities[first.re < 0];
    else if (is_one && bounds_nothing(param, first, DTYPE_FLOAT64))
        convert(graph, op, operand, company->strong);
    else
        graph_fail(graph, ERROR_INVALID_ARGUMENT, param->name,
                   "%s holds integers that fit neither int64 nor uint64, and would turn the other "
                   "integers into floats; write a decimal point if that is meant",
                   param->name);
}

/* As `convert`, for a value that may be known only when the graph runs. An integer that could fail
 * to fit keeps its own dtype where the operation allows. */
static void convert_weak(struct graph *graph, const struct op *op, const struct operand *operand,
                         enum dtype dtype)
{
    const struct param *param = operand->param;
    struct tensor *x = tensor_to_device(*operand->tensor, graph->device);

    if (dtype_is(dtype, KINDS_INEXACT)) {
        /* A check costs a kernel, which only the narrow range of float16 is worth. */
        x = tensor_has_value(x) || dtype == DTYPE_FLOAT16 ? cast_implicitly(x, dtype)
                                                          : tensor_cast(x, dtype);
    } else if (op->misfits == MISFITS_REFUSED && x->dtype != dtype) {
        const union scalar limit = scalar_limit(dtype, param->bounds == BOUNDS_ABOVE);

        if (param->bounds && scalar_fits(limit, dtype, x->dtype))
            x = tensor_binary(param->bounds == BOUNDS_ABOVE ? EXPR_MINIMUM : EXPR_MAXIMUM, x,
                              tensor_scalar(graph, x->dtype, limit));
        x = cast_exactly(x, dtype, param->name);
    }
    *operand->tensor = x;
}

static void type_literals(struct graph *graph, const struct op *op, struct operand *operands)
{
    const struct company company = find_company(operands);
    const bool has_floats =
        dtype_is(company.strong, KINDS_INEXACT) || company.literal_kinds & KINDS_INEXACT;

    for (struct operand *operand = operands; operand; operand = operand->next) {
        const struct param *param = operand->param;

        if (operand->untyped && shape_count(&operand->data.shape) == 0 && param->kinds &&
            !(param->kinds & KIND_FLOAT))
            operand->data.dtype = param->kinds & KIND_SIGNED ? DTYPE_INT64 : DTYPE_BOOL;
        else if (operand->loss == LOSS_OVERSIZED && (param->own_dtype || !has_floats))
            type_oversized(graph, op, operand, &company);
        else if (operand->untyped && company.has_strong && !param->own_dtype)
            convert(graph, op, operand, weak_dtype(operand->data.dtype, company.strong));
        else if (operand->is_weak && company.has_strong && !param->own_dtype)
            convert_weak(graph, op, operand, weak_dtype((*operand->tensor)->dtype, company.strong));
        if (operand->loss == LOSS_OVERFLOWED)
            graph_warn(graph, cast_changed_values.code, cast_changed_values.message);
    }
}

static const char *kinds_name(unsigned kinds)
{
    if (kinds & KIND_FLOAT)
        return kinds & KIND_SIGNED ? "real" : "floating-point";
    return kinds & KIND_SIGNED ? "integers" : "bool";
}

void operand_bring(struct graph *graph, const struct operand *operand, bool transfer)
{
    const struct tensor *x = *operand->tensor;

    if (operand->name && x->device && x->device != graph->device && x->kind != NODE_SCALAR &&
        !operand->is_weak && !graph->is_sharded) {
        if (!transfer)
            graph_fail(graph, ERROR_DEVICE_MISMATCH, operand->param->name,
                       "\"%s\" is on device %d and the call runs on device %d; copy it there, or "
                       "allow transfer",
                       operand->name, x->device->index, graph->device->index);
        graph_warn(graph, "implicit_transfer",
                   "an input was copied from another device; `copy` it once to avoid that");
    }
    *operand->tensor = tensor_to_device(*operand->tensor, graph->device);
}

bool operand_is_number(const struct operand *operand)
{
    return operand->is_weak || (operand->untyped && operand->data.shape.ndim == 0);
}

bool operands_are_weak(const struct operand *operands)
{
    bool has_weak = false;

    for (const struct operand *operand = operands; operand; operand = operand->next) {
        if (!operand_is_number(operand))
            return false;
        has_weak |= operand->is_weak;
    }
    return has_weak;
}

/* The array of a dry run that has no data, as if the call had brought it or named it. */
static struct tensor *described(struct graph *graph, const struct operand *operand, bool is_sent)
{
    static const union scalar zero;
    struct value_array data = operand->data;

    data.bytes = &zero;
    return is_sent
               ? tensor_of(graph, &data, operand->param->stays)
               : tensor_input(graph, &(struct tensor_type){data.dtype, data.shape, graph->device},
                              (struct graph_input){0});
}

void operands_resolve(struct graph *graph, const struct op *op, struct operand *operands,
                      bool describes_sent)
{
    type_literals(graph, op, operands);
    for (const struct operand *operand = operands; operand; operand = operand->next) {
        const struct param *param = operand->param;

        if (operand->lacks_data && !graph->context->dry_run)
            graph_fail(graph, ERROR_INVALID_ARGUMENT, param->name,
                       "in %s: an array literal needs \"data\" or \"part\", except in a dry run",
                       param->name);
        if (operand->lacks_data)
            *operand->tensor = described(graph, operand, describes_sent);
        else if (!operand->name)
            *operand->tensor = tensor_of(graph, &operand->data, param->stays);
        if (param->kinds && !dtype_is((*operand->tensor)->dtype, param->kinds))
            graph_fail(graph, ERROR_INVALID_ARGUMENT, param->name, "%s of %s must be %s, not %s",
                       param->name, op->name, kinds_name(param->kinds),
                       dtype_name((*operand->tensor)->dtype));
    }
}

void operands_bring(struct graph *graph, const struct operand *operands, bool transfer)
{
    for (const struct operand *operand = operands; operand; operand = operand->next)
        if (!operand->param->stays)
            operand_bring(graph, operand, transfer);
}
