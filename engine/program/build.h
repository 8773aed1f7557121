/* Builds the graph of a program's steps. A step whose shape depends on data has the steps before
 * it evaluated first. */
#pragma once

#include "engine/program/program.h"

/* Takes the snapshot. Afterwards the graph has every output, and is ready to be evaluated. */
bool build_program(struct program *program);
