/* Kernel matrices of two sets of points, and their products. */
#pragma once

#include "core/device/backend.h"

bool cuda_pairwise_matrix(struct launch *launch, const struct pairwise_work *work,
                          struct error *err);
bool cuda_pairwise_product(struct launch *launch, const struct pairwise_work *work,
                           struct error *err);
