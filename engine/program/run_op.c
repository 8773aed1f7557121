#include "engine/program/run_op.h"

const struct op op_run = {
    .name = "run",
    .summary = "Run several steps as one atomic program, fusing what can be fused.",
    .params =
        (const struct param[]){
            {PARAM(run_args, steps, PARAM_ANY), .access = ACCESS_STEPS, .required = true,
             .doc = "A list of calls, each with `op` and `out`. Names that start with `$` are "
                    "temporaries."},
            {PARAM_AS("return", run_args, returns, PARAM_ANY), .access = ACCESS_READS,
             .doc = "A list of the temporaries and names to send back."},
            {0},
        },
    .args_bytes = sizeof(struct run_args),
    .example = "{\"steps\": [{\"op\": \"fft\", \"x\": [1, 2, 3, 4], \"out\": \"$f\"}, "
               "{\"op\": \"abs\", \"x\": \"$f\", \"out\": \"$y\"}], \"return\": [\"$y\"]}",
};
