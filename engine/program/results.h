/* What a program gives back once it has been evaluated. The values are in the request's arena. */
#pragma once

#include "engine/program/program.h"

/* Publishes the named outputs together, and returns an object from name to info. */
struct value *results_publish(struct program *program);
/* The data of a result; in a dry run, its description. NULL gives null. */
struct value *results_fetch(struct program *program, const struct result *result);
/* Adds the tasks of the program's plan to those that `explain` lists. */
void results_explain(struct program *program);
/* {"result", "stats", "warnings"}, and with `explain` also "tasks". */
struct value *results_reply(const struct program *program, struct arena *arena,
                            struct value *result);
