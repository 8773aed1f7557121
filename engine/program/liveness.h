/* Finds, from the steps alone, where each symbol is read and written, and what each loop assigns.
 */
#pragma once

#include "engine/program/program.h"

/* Fails if a temporary is read before anything assigns it. It may be repeated once a function's
 * body has been expanded. */
bool liveness_find(struct program *program);
