#include "core/device/expr.h"

#include <string.h>

enum dtype expr_dtype(const struct expr *expr)
{
    return expr->nodes[expr->node_count - 1].dtype;
}

enum dtype expr_result_dtype(enum expr_op op, enum dtype argument)
{
#define X(upper, lower) case EXPR_##upper:
    switch (op) {
        EXPR_PART_FUNCTIONS(X)
        return dtype_real(argument);
        EXPR_UNARY_TESTS(X)
        EXPR_BINARY_TESTS(X)
        return DTYPE_BOOL;
    case EXPR_COMPLEX:
        return dtype_promote(argument, DTYPE_COMPLEX64);
    default:
        return argument;
    }
#undef X
}

const char *expr_function_name(enum expr_op op)
{
#define X(upper, lower) [EXPR_##upper] = #lower,
    static const char *const names[] = {EXPR_FUNCTIONS(X)};
#undef X

    return names[op];
}

uint64_t expr_needed_nodes(const struct expr_node *nodes, int root, uint64_t ends)
{
    uint64_t needed = UINT64_C(1) << root;

    for (int n = root; n >= 0; n--)
        for (int i = 0; (needed & ~ends) >> n & 1 && i < nodes[n].arg_count; i++)
            needed |= UINT64_C(1) << nodes[n].args[i];
    return needed;
}

static bool continues(const int64_t *outer, const int64_t *inner, int64_t inner_length)
{
    for (int i = 0; i <= EXPR_OUTPUT; i++)
        if (outer[i] != inner[i] * inner_length)
            return false;
    return true;
}

void expr_nest(const struct expr *expr, axis_set axes, const int64_t *output_strides,
               struct nest *nest)
{
    nest->rank = 0;
    nest->count = nest->dims[0] = 1;
    memset(nest->strides[0], 0, sizeof nest->strides[0]);
    for (int axis = 0; axis < expr->shape.ndim; axis++) {
        const int64_t length = expr->shape.dims[axis];
        int64_t strides[EXPR_OUTPUT + 1] = {0};

        if (!(axes >> axis & 1) || length == 1)
            continue;
        for (int i = 0; i < expr->input_count; i++)
            strides[i] = expr->inputs[i].strides[axis];
        strides[EXPR_OUTPUT] = output_strides ? output_strides[axis] : 0;
        if (nest->rank == 0 || !continues(nest->strides[nest->rank - 1], strides, length))
            nest->dims[nest->rank++] = 1;
        nest->dims[nest->rank - 1] *= length;
        nest->count *= length;
        memcpy(nest->strides[nest->rank - 1], strides, sizeof strides);
    }
    if (nest->rank == 0)
        nest->rank = 1;
}

bool expr_is_long_function(enum expr_op op, enum dtype dtype)
{
    switch (op) {
    case EXPR_POW:
    case EXPR_ATAN2:
    case EXPR_HYPOT:
    case EXPR_LOGADDEXP:
    case EXPR_RANDOM:
    case EXPR_POISSON:
        return true;
    case EXPR_FLOOR_DIVIDE:
    case EXPR_REMAINDER:
        return dtype_is(dtype, KIND_FLOAT);
    case EXPR_DIVIDE:
    case EXPR_SIGN:
        return dtype_is(dtype, KIND_COMPLEX);
    default:
        return op >= EXPR_EXP && op <= EXPR_LGAMMA;
    }
}
