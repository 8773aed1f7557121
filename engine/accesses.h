/* What a call reads and writes, found from its operation's table before the call is bound. */
#pragma once

#include "engine/bind/value.h"

struct access {
    const char *name; /* of an array, an upload or a file; borrowed from the call */
    bool writes;
    struct access *next;
};

/* The call still has its "op", and may be malformed: what could not be bound is left out, since it
 * will touch nothing. Temporaries are left out too, and a name may be listed more than once.
 * Literals are never walked. Check arena->exhausted afterwards. Any thread may call. */
struct access *accesses_list(struct arena *arena, const struct value *call);
