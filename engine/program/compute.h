/* The two ways to ask for computation: one operation, or `run` with a list of steps.
 * Both return the whole reply, or NULL with err set. */
#pragma once

#include "engine/base/state.h"
#include "engine/program/run_op.h"

struct value *compute_call(struct engine *engine, const struct request *request,
                           const struct op *op, struct error *err);
struct value *compute_program(struct engine *engine, const struct request *request,
                              struct error *err);
