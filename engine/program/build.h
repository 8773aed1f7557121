/* Builds the graph of a program's steps. Where the program is cut, the graph so far is evaluated
 * first. */
#pragma once

#include "engine/program/program.h"

/* Takes the snapshot. Afterwards the graph has every output, and is ready to be evaluated. */
bool build_program(struct program *program);

/* The same in two parts. For a call of a function, the first ends with its inputs in the graph, and
 * if its body is unexpanded, the names that it reads too. */
bool build_begin(struct program *program);
bool build_rest(struct program *program);
