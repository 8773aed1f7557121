/* The table of `run`, the operation whose argument is a program. */
#pragma once

#include "ops/base/op.h"

struct run_args {
    const struct value *steps, *returns;
};

extern const struct op op_run;
