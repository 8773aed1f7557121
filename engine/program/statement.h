/* One call, alias or loop of a script. */
#pragma once

#include "engine/bind/value.h"
#include "ops/base/op.h"

struct script {
    struct statement *first;
    int step_count; /* with loops and functions written out: see statement_step_count */
    int depth;
};

struct statement {
    struct statement *next;
    enum statement_kind {
        STATEMENT_CALL,
        STATEMENT_ALIAS, /* gives its one array a further name, `out` */
        STATEMENT_LOOP,
        STATEMENT_FUNCTION,
    } kind;
    const struct op *op; /* for a function, the table that starts its struct function */
    const struct value *args;
    struct script body; /* of a loop or a function */
    int position;       /* of the step that it comes from, in that step's own list; or -1 */
    int column;         /* within that step if it is a formula, from 1; otherwise 0 */
};

/* A loop or a function has a step before its body and one after it. */
static inline int statement_step_count(const struct statement *statement)
{
    return statement->kind >= STATEMENT_LOOP ? statement->body.step_count + 2 : 1;
}

/* Says in an error where it arose: at the start of its message, and in the details `step`, `path`,
 * `column` and `iteration`. Call it for each statement around the fault, from the innermost, whose
 * `op` may be NULL. `pass` is that of a loop whose body was running, or else -1. */
void statement_blame(const struct statement *statement, int64_t pass, struct error *err);
