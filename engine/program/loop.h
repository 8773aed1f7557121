/* The two ends of a loop. Each is a cut, so a pass is built and evaluated as any steps are, and its
 * plan comes from the cache. Once a pass is one graph whose inputs are like its outputs, the
 * executor makes the remaining passes without coming back here: see struct repetition.
 *
 * Both return the step to build next. Failures are recorded in the graph. */
#pragma once

#include "engine/program/program.h"

/* The step's operands have been resolved. */
int loop_start(struct program *program, struct step *step);
int loop_end(struct program *program, struct loop *loop);
