/* What the unary and binary families share: an operation is one row of a table. */
#pragma once

#include "ops/base/arguments.h"

/* The dtype that an operation computes in, given that of an argument. */
enum widening {
    WIDEN_NONE,
    WIDEN_BOOL,    /* bool becomes int8 */
    WIDEN_INEXACT, /* to the smallest float that holds it */
    WIDEN_DOUBLE,  /* integers and bool become float64 */
    WIDEN_TRUTH,   /* anything becomes bool */
};

struct elementwise {
    unsigned kinds; /* those that it is defined for, before widening */
    enum widening widening;
    enum expr_op op;
    /* For what is not a single node. Unary operations get no `b`. */
    struct tensor *(*build)(enum expr_op op, struct tensor *a, struct tensor *b);
};

static inline struct tensor *elementwise_widen(struct tensor *x, enum widening widening)
{
    switch (widening) {
    case WIDEN_NONE:
        break;
    case WIDEN_BOOL:
        return x->dtype == DTYPE_BOOL ? tensor_cast(x, DTYPE_INT8) : x;
    case WIDEN_INEXACT:
        return tensor_cast(x, dtype_inexact(x->dtype));
    case WIDEN_DOUBLE:
        return dtype_is(x->dtype, KINDS_EXACT) ? tensor_cast(x, DTYPE_FLOAT64) : x;
    case WIDEN_TRUTH:
        return tensor_cast(x, DTYPE_BOOL);
    }
    return x;
}

static inline bool elementwise_accepts(struct call *call, enum dtype dtype, const char *param)
{
    const struct elementwise *row = call->op->variant;

    return dtype_is(dtype, row->kinds) ||
           call_refuse(call, param, "%s is not defined for %s; convert with astype first",
                       call->op->name, dtype_name(dtype));
}
