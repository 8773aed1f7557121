#include "ops/base/variables.h"

#include <string.h>

#include "ops/base/rearrange.h"

bool call_is_number(struct call *call, const struct tensor *array, const char *param)
{
    return !call->graph->failed &&
           (!array || array->shape.ndim == 0 ||
            call_refuse(call, param,
                        "an array in %s stands for one number, so it must be 0-d, "
                        "not of shape %s",
                        param, shape_format(&array->shape).text));
}

struct tensor *call_real(struct call *call, const struct variable *variable, const char *param)
{
    return variable->array && call_is_number(call, variable->array, param)
               ? tensor_cast(variable->array, DTYPE_FLOAT64)
               : tensor_real(call->graph, DTYPE_FLOAT64, variable->real);
}

struct tensor *call_int(struct call *call, const struct variable *variable, const char *param)
{
    return variable->array && call_is_number(call, variable->array, param)
               ? as_positions(variable->array)
               : tensor_int(call->graph, variable->integer);
}

/* The two largest statuses mean no failure. As floats they are NaNs, like the one below them. */
void tensor_require(struct tensor *holds, struct tensor *value, struct check check)
{
    if (value->dtype != DTYPE_INT64)
        value = tensor_bitcast(tensor_cast(value, DTYPE_FLOAT64), DTYPE_INT64);
    value = tensor_with_int(EXPR_MINIMUM, value, STATUS_DOUBTFUL - 1);
    tensor_check(tensor_where(holds, tensor_int(holds->graph, STATUS_OK), value), check);
}

double status_real(int64_t status)
{
    double real;

    memcpy(&real, &status, sizeof real);
    return real;
}

void tensor_require_interval(struct tensor *low, struct tensor *high, struct check check)
{
    struct tensor *span = tensor_binary(EXPR_SUBTRACT, tensor_cast(high, DTYPE_FLOAT64), low);

    tensor_require(tensor_binary(EXPR_AND, tensor_is_finite(span),
                                 tensor_not(tensor_with_real(EXPR_LESS, span, 0))),
                   span, check);
}
