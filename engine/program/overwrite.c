#include "engine/program/overwrite.h"

/* A call's references outlive its reply by a moment, and its client may be quicker than that. */
enum { GRACE_US = 200000, RETRY_US = 1000 };

void overwrite_check_result(struct step *step, struct tensor *original)
{
    const struct tensor *result = step->call.results[0];

    step->original = original;
    if (result->dtype != original->dtype)
        call_refuse(&step->call, "overwrite",
                    "the %s result cannot overwrite %s; convert with astype first",
                    dtype_name(result->dtype), dtype_name(original->dtype));
}

bool overwrite_begin(struct program *program)
{
    const struct step *step = program->call;
    struct graph *graph = &program->graph;

    if (!step || !step->overwritten || graph->is_sharded ||
        symbol_is_temporary(step->out_symbols[0]))
        return true;
    graph->outputs.items[step->out_symbols[0]->result->output].target = step->original;
    if (graph->context->dry_run)
        return true;
    struct buffer *buffer = graph->inputs.items[step->original->index].buffer;
    const int64_t deadline_us = monotonic_us() + GRACE_US;
    while (!store_begin_overwrite(program_store(program), step->overwritten->name, buffer,
                                  graph->err)) {
        if (monotonic_us() > deadline_us)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = RETRY_US * 1000L}, NULL);
    }
    program->overwritten = buffer;
    return true;
}
