/* Compiles a function ahead of its calls. */
#pragma once

#include "engine/base/state.h"

/* Returns the reply of a dry run, or NULL with err set. */
struct value *function_plan(struct engine *engine, const struct request *request,
                            struct error *err);
