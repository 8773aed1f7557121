/* The ways to ask for computation: one operation, or a program. Each returns the whole reply, or
 * NULL with err set. */
#pragma once

#include "engine/base/state.h"
#include "engine/program/program_ops.h"

struct value *compute_call(struct engine *engine, const struct request *request,
                           const struct op *op, struct error *err);
/* For `run`, `eval` and the call of a function. */
struct value *compute_program(struct engine *engine, const struct request *request,
                              const struct op *op, struct error *err);
/* For the dry run of a function that is to leave everything ready for a real one. With `is_sent`,
 * arrays without data stand for ones that come with the call, and otherwise for resident ones.
 * `idle` stands for the least loaded device. */
struct value *compute_rehearsal(struct engine *engine, const struct request *request, bool is_sent,
                                struct device *idle, struct error *err);
