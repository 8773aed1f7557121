#include "engine/program/program_ops.h"

#include <string.h>

const struct op op_run = {
    .name = "run",
    .summary = "Run several steps as one atomic program, fusing what can be fused.",
    .params =
        (const struct param[]){
            {PARAM(run_args, steps, PARAM_ANY), .access = ACCESS_STEPS, .required = true,
             .doc = "A list of formulas, loops, and calls with `op` or `function` and `out`. Names "
                    "that start with `$` are temporaries."},
            {PARAM_AS("return", run_args, returns, PARAM_ANY), .access = ACCESS_READS,
             .doc = "A list of the temporaries and names to send back."},
            {0},
        },
    .args_bytes = sizeof(struct run_args),
    .example = "{\"steps\": [{\"op\": \"fft\", \"x\": [1, 2, 3, 4], \"out\": \"$f\"}, "
               "{\"op\": \"abs\", \"x\": \"$f\", \"out\": \"$y\"}], \"return\": [\"$y\"]}",
};

const struct op op_eval = {
    .name = "eval",
    .summary = "Give the value of one expression. Each further key is an array, which the "
               "expression names with a `$`.",
    .params = (const struct param[]){{"formula", "As the right side of a formula.",
                                      .kind = PARAM_STRING, .required = true},
                                     {0}},
    .args_bytes = sizeof(const char *),
    .example = "{\"formula\": \"abs(fft([1, 2, 3, 4])) ** 2\"}",
};

static const struct param function_params[] = {
    {"function", "Its name.", .kind = PARAM_STRING, .required = true},
    {0},
};

const struct op op_function_call = {
    FUNCTION_CALL,
    "Call a function. Each further key is one of its inputs.",
    "{\"function\": \"twice\", \"x\": [1, 2]}",
    function_params,
    sizeof(const char *),
};

const struct op op_function_plan = {
    "function_plan",
    "Compile a function ahead of its calls, and describe its results. Each further key is one of "
    "its inputs, for which a dtype and a shape are enough.",
    "{\"function\": \"twice\", \"x\": {\"dtype\": \"float32\", \"shape\": [1024]}}",
    function_params,
    sizeof(const char *),
};

const struct op op_loop = {
    .name = "loop",
    .params =
        (const struct param[]){
            {PARAM(loop_args, times, PARAM_INT), OR_INTEGER_ARRAY, AT_LEAST(0), .required = true},
            {PARAM_AS("while", loop_args, flag, PARAM_ARRAY), .own_dtype = true},
            {PARAM(loop_args, index, PARAM_STRING)},
            {PARAM(loop_args, steps, PARAM_ANY), .access = ACCESS_STEPS, .required = true},
            {0},
        },
    .args_bytes = sizeof(struct loop_args),
    .results = (const char *const[]){NULL},
};

const char *program_function_name(const char *op, const struct value *args)
{
    const bool is_plan = strcmp(op, op_function_plan.name) == 0;

    if (!is_plan && strcmp(op, FUNCTION_CALL) != 0)
        return NULL;
    const struct value *name = value_find(args, "function");
    return value_word(name || !is_plan ? name : value_find(args, "name"));
}
