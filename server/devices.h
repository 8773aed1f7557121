/* Turns --devices into a backend and its devices. */
#pragma once

#include "core/device/pool.h"

/* Sets the backend and the ordinals in `pool`. `gpu` or `cpu` is NULL if the build lacks it. */
bool devices_choose(const char *list, const struct backend *gpu, const struct backend *cpu,
                    struct pool_options *pool, struct error *err);
