/* Reductions, scans and scatters of expressions. */
#pragma once

#include "core/device/backend.h"

bool cuda_reduce(struct launch *launch, const struct reduce_work *work, struct error *err);
bool cuda_row_map(struct launch *launch, const struct row_map_work *work, struct error *err);
bool cuda_scan(struct launch *launch, const struct scan_work *work, struct error *err);
bool cuda_segment(struct launch *launch, const struct segment_work *work, struct error *err);
bool cuda_scatter(struct launch *launch, const struct scatter_work *work, struct error *err);

/* What decides the order in which cuda_reduce takes the items of dense rows: each lane takes every
 * so-manyth pack, and then an item that is left over. */
struct row_order {
    int width, lane_bits;
};

struct row_order cuda_row_order(int64_t row_count, int64_t length, enum dtype dtype);

/* The type in reducers.cuh for each reducer_kind. */
extern const char *const cuda_reducer_names[];
