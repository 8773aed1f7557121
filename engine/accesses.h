/* What a call reads and writes, found from its operation's table before the call is bound. */
#pragma once

#include "engine/program/function.h"

struct access {
    /* Of an array, an upload or a file; or of a function, behind a prefix that no array has. */
    const char *name;
    bool writes;
    struct access *next;
};

struct reach {
    struct access *accesses; /* without temporaries; a name may be listed more than once */
    /* Whether a function is among them: one that the call puts, gets or deletes, or one that it
     * would use and that does not exist. */
    bool claims_function;
    struct access *callees;         /* the functions that it would use, which decide the rest */
    struct function_use *functions; /* those of them that exist */
};

/* The call may be malformed: what could not be bound is left out, since it will touch nothing.
 * Literals are never walked. The result borrows from the call, and the arena holds its references.
 * Check arena->exhausted afterwards. Any thread may call. */
struct reach reach_of(struct arena *arena, const char *op, const struct value *args,
                      struct function_source source, int64_t max_steps);
