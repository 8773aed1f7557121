/* Writes out an expression that has EXPR_REDUCE nodes, in the form that row_map.cuh describes. */
#pragma once

#include "kernels/cuda/runtime/variant.h"

void row_source_print(const struct variant *variant, struct text *source);
/* At least the size of its struct Row. */
size_t row_source_row_bytes(const struct variant *variant);
