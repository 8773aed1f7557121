/* `overwrite`. For a temporary it is only a hint, since a plan reuses dead memory anyway. A named
 * array is hidden from other calls while its memory takes the result. */
#pragma once

#include "engine/program/program.h"

void overwrite_check_result(struct step *step, struct tensor *original);
/* Once the graph has its outputs. It does nothing unless a named array is overwritten, in a graph
 * without sharded ones. */
bool overwrite_begin(struct program *program);
