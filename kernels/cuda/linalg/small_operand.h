/* How the kernels that use matrix_run.cuh are told about an operand. */
#pragma once

#include <stdlib.h>

#include "core/device/work.h"
#include "kernels/cuda/runtime/arguments.h"

/* Whether it lies in memory by columns. */
static inline bool operand_is_turned(const struct strided_matrices *x)
{
    return x->rows > 1 && x->columns > 1 && abs(x->row_stride) < abs(x->column_stride);
}

static inline struct small_operand operand_describe(const struct strided_matrices *x)
{
    const bool is_dense = operand_is_turned(x)
                              ? x->row_stride == 1 && x->column_stride == x->rows
                              : x->column_stride == 1 && x->row_stride == x->columns;

    return (struct small_operand){x->data,
                                  x->period,
                                  x->inner_stride,
                                  x->outer_stride,
                                  x->row_stride,
                                  x->column_stride,
                                  is_dense && x->period == INT64_MAX &&
                                      x->inner_stride == (int64_t)x->rows * x->columns &&
                                      (uintptr_t)x->data % VECTOR_BYTES == 0};
}
