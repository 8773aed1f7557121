/* The tables of the operations whose argument is a program, and of the steps that only a program
 * has. */
#pragma once

#include "engine/bind/value.h"
#include "ops/base/op.h"

/* The operation that a request names to call a function. Its key "function" says which. */
#define FUNCTION_CALL "function_call"

struct run_args {
    const struct value *steps, *returns;
};

struct loop_args {
    struct variable times;
    struct tensor *flag;
    const char *index;
    const struct value *steps;
};

/* Beside the keys in their tables, the last three take any others as arrays. */
extern const struct op op_run, op_eval, op_function_call, op_function_plan;
extern const struct op op_loop;

static inline bool op_takes_program(const struct op *op)
{
    return op == &op_run || op == &op_eval || op == &op_function_call || op == &op_function_plan;
}

static inline bool op_takes_any_key(const struct op *op)
{
    return op_takes_program(op) && op != &op_run;
}

/* The function that a function_call or function_plan names. NULL if it names none, or for any other
 * operation. */
const char *program_function_name(const char *op, const struct value *args);
