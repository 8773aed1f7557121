/* Says in an error where in a program it arose: at the start of its message, and in the details
 * `step`, `path`, `column` and `iteration`. */
#pragma once

#include "engine/program/script.h"

/* For each statement around the fault, from the innermost. Its `op` may be NULL. `pass` is that of
 * a loop whose body was running, or else -1. */
void blame_statement(const struct statement *statement, int64_t pass, struct error *err);
