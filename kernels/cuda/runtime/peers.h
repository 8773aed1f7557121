/* Sets up copies between GPUs, and checks that they arrive. */
#pragma once

#include "core/device/backend.h"

bool cuda_share_memory(struct backend_device *owner, struct backend_device *reader,
                       struct error *err);
