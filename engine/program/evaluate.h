/* Finds or compiles the plan of a program's graph, and runs it. */
#pragma once

#include "engine/program/program.h"

/* Sets the program's plan and outputs. The graph's nodes are used up. */
bool evaluate_graph(struct program *program);

/* For a step that cannot be built until `length`, a 0-d int64, is known. Evaluates the graph so far
 * and starts another, which has the step's operands and `memo` and gets later values as they are
 * read. Sets the step's length. */
bool evaluate_before(struct program *program, struct step *step, struct tensor *length);
