/* Brings back what --data-dir holds, before any call runs. */
#pragma once

#include "engine/base/state.h"

bool restore_arrays(struct engine *engine, struct error *err);
