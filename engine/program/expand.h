/* Binds a script into a program's flat list of steps. A function is written out between two
 * aliases, and its temporaries get a frame of their own. A loop's body lies between its start and
 * its end. */
#pragma once

#include "engine/program/program.h"

/* Sets the program's script and steps. With `is_call`, the last statement stands for the whole
 * call: it has the common keys, and its results are the reply. If that is the only statement, and a
 * function of one graph, its body is left out until expand_body. */
bool expand_script(struct program *program, const struct script *script, bool is_call);
bool expand_body(struct program *program);
/* For a call of one operation. */
bool expand_call(struct program *program, const struct op *op, const struct value *args);

/* After a failure: says in the error which step it was. */
void expand_blame(const struct program *program);
