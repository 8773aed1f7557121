/* Checks the paths between the pool's devices on the operator's own hardware. */
#pragma once

#include "engine/engine.h"

/* Prints a line for each check, with its rate. Goes on after a failure, and then returns false. */
bool self_test_run(struct engine *engine, struct error *err);
