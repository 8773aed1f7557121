#pragma once

#include "engine/base/state.h"

/* Defines the functions in --data-dir. Only before any call runs. */
bool restore_functions(struct engine *engine, struct error *err);
