/* Sorting and selection. */
#pragma once

#include "core/device/backend.h"

bool cuda_sort(struct launch *launch, const struct sort_work *work, struct error *err);
bool cuda_top(struct launch *launch, const struct top_work *work, struct error *err);
bool cuda_quantile(struct launch *launch, const struct quantile_work *work, struct error *err);
