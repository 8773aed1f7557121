/* The passes of a loop, in one run of its body's plan: see struct repetition. Each pass writes the
 * set of results that the pass before did not, so the host may start one before it knows whether
 * that is wanted, and drop it if not. */
#pragma once

#include "engine/run/executor.h"

/* Whether the plan can be repeated. If so, `spare_bytes` is what that adds to its peak. */
bool repeat_is_possible(const struct plan *plan, const struct repetition *repetition,
                        size_t *spare_bytes);
/* Takes the place of executor_enqueue_pass. */
bool repeat_passes(struct executor *executor, struct repetition *repetition);
