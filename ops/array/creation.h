#pragma once

#include "core/graph/storage.h"

/* As NumPy's linspace, between two 0-d float64 tensors. */
struct tensor *evenly_spaced(struct tensor *start, struct tensor *stop, int64_t count,
                             bool endpoint);
