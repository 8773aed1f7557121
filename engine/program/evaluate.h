/* Finds or compiles the plan of a program's graph, and runs it. */
#pragma once

#include "engine/program/program.h"

/* Sets the program's plan and outputs. The graph's nodes are used up. */
bool evaluate_graph(struct program *program);
/* The same, with the bytes of fetched outputs in `arena` instead of the request's. */
bool evaluate_into(struct program *program, struct arena *arena);

/* Its parts. The first is what the call's cap leaves for this graph; the second includes it. */
void evaluate_set_cap(struct program *program);
bool evaluate_find_plan(struct program *program);
bool evaluate_plan(struct program *program, struct arena *arena);
/* What earlier graphs have left on the device that has most. */
size_t evaluate_held_bytes(const struct program *program);
