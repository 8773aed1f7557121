/* Transforms of an array that is cut along one of their own axes, as transforms that are not. */
#pragma once

#include "core/graph/sharding/spread.h"
#include "ops/fft/transform_kind.h"

struct distribution {
    struct partition *partition;
    struct tensor *(*build)(const struct transform *transform, struct tensor *x);
    const struct sharding *sharding; /* of the input */
};

/* Builds in the whole graph. Returns NULL if cutting a batch axis will do, or nothing will. */
struct tensor *distributed_transform(const struct distribution *how,
                                     const struct transform *transform, struct tensor *x);
