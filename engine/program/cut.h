/* A program is cut into several graphs where the host has to know a value before it can go on: at a
 * step whose shape depends on data, and at each end of a loop's body. The graph so far is evaluated
 * there, and the symbols hand their values over to the next one.
 *
 * A cut takes no memory from the program's arena the second time, so loops can repeat it. */
#pragma once

#include "engine/program/program.h"

/* A 0-d int64 that the host wants to know. */
struct wanted {
    int output; /* or -1, if the value is known already */
    int64_t value;
};

/* These are called in this order, with the graph's `step` at the cut. Failures are sticky. */

struct wanted cut_want(struct tensor *number);
/* Makes an output of each value that is still needed, and sets its symbol's `next_held`. */
void cut_prepare(struct program *program);
void cut_evaluate(struct program *program);
void cut_read(struct program *program, struct wanted *wanted);
/* Starts the graph of the steps from `next_step` on. Returns whether the program is still sound. */
bool cut_finish(struct program *program, int next_step);

/* All of them, for a step that cannot be built until `length` is known. The next graph has the
 * step's operands and `memo`. Sets the step's length. */
bool cut_before(struct program *program, struct step *step, struct tensor *length);
