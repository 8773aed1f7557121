/* Transforms by our own generated kernel, with the expressions around them. */
#pragma once

#include "core/device/backend.h"

bool cuda_fft_chain(struct launch *launch, const struct chain_work *work, struct error *err);
