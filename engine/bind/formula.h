/* A line of text as the calls that it stands for. Any thread may call. */
#pragma once

#include "engine/bind/value.h"
#include "ops/base/op.h"

/* Starts the name of each intermediate value. Such a name means nothing outside its formula. */
#define FORMULA_TEMPORARY "$_."

struct formula_call {
    struct formula_call *next;
    const struct op *op; /* NULL gives the array `x` a further name, `out` */
    struct value *args;  /* as in a step, with "out" and without "op" */
    int column;          /* of the operator or the name that is called, from 1 */
};

/* What a formula may call. */
struct formula_callees {
    /* Returns an operation or the table of a function, or NULL with err set. A table whose
     * `results` is an empty list has no result, and its call is a whole step with no "out". */
    const struct op *(*find)(void *context, const char *name, struct error *err);
    void *context;
};

/* Both return the calls in order, in the arena, or NULL with err set. An error has `column`. */

/* `$a, b = expression` */
struct formula_call *formula_translate(struct arena *arena, const struct formula_callees *callees,
                                       const char *text, struct error *err);
/* An expression alone. The last call has no "out", so it may have several results. */
struct formula_call *formula_translate_expression(struct arena *arena,
                                                  const struct formula_callees *callees,
                                                  const char *text, struct error *err);
