/* Elementwise expressions, and transposes in place. */
#pragma once

#include "core/device/backend.h"

bool cuda_map(struct launch *launch, const struct map_work *work, struct error *err);
/* A slower map whose variant does not depend on strides or alignment. */
bool cuda_map_itemwise(struct launch *launch, const struct map_work *work, struct error *err);
bool cuda_transpose(struct launch *launch, const struct matrices *a, struct error *err);

/* The side of a square that a block turns over in shared memory. */
int cuda_tile_side(enum dtype dtype);
