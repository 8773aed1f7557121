/* Hashes by which the nodes of a group tell whether they have been asked for the same. */
#pragma once

#include "engine/program/program.h"

/* Of the call and the functions that it uses, less the keys that are each node's own affair. */
uint64_t digest_of_call(const struct program *program);
/* Of a named input's dtype and shape and, if it is sharded, the call that made it. */
uint64_t digest_of_input(const struct array *array);
