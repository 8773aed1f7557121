/* What building and compiling a function of one graph has given, kept in the plan cache. A later
 * call with inputs like those goes from its inputs straight to the plan, so it costs no more for a
 * thousand steps than for one. */
#pragma once

#include "engine/program/program.h"

/* Does what build_rest and evaluate_graph do. The program's function is still unexpanded. */
bool recipe_evaluate(struct program *program);
