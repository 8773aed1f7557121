/* Reductions, scans and scatters of expressions. */
#pragma once

#include "core/device/backend.h"

bool cuda_reduce(struct launch *launch, const struct reduce_work *work, struct error *err);
bool cuda_scan(struct launch *launch, const struct scan_work *work, struct error *err);
bool cuda_segment(struct launch *launch, const struct segment_work *work, struct error *err);
bool cuda_scatter(struct launch *launch, const struct scatter_work *work, struct error *err);

/* The type in reducers.cuh for each reducer_kind. */
extern const char *const cuda_reducer_names[];
