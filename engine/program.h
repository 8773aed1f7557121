/* A program from its bound steps to its published results. A single call is a program of one step.
 * One thread at a time. Failures are recorded in `graph`, with the step at fault or -1. */
#pragma once

#include "engine/executor.h"
#include "engine/scope.h"
#include "engine/state.h"
#include "engine/step.h"

struct program {
    struct engine *engine;
    struct request request;
    struct arena arena; /* cleared before the reply is sent, so that slow readers hold no inputs */
    struct graph graph;
    struct execution execution;
    struct scope scope;
    struct turn turn; /* for the names that it writes */
    bool has_freed;
    struct common_args common;
    struct step *steps;
    int step_count;
    bool returns_unnamed;       /* of a single call: results without a name go back in the reply */
    struct device *device;      /* for steps that have no other reason to be anywhere */
    struct buffer *overwritten; /* that of a named array, once the store has hidden it */
};

/* Call program_end whatever this returns. Then fill in the steps and `common`. */
bool program_begin(struct program *program, struct engine *engine, const struct request *request,
                   int step_count, struct error *err);
void program_end(struct program *program);

/* Removes the names that a call lists under `free`, for one that fails before it has a program. */
void program_free_names(struct engine *engine, const struct request *request);

/* Asks for the final value of a name or a temporary. */
bool program_return(struct program *program, const char *name);

/* Reads one snapshot of the names, and records and runs the steps. */
bool program_run(struct program *program);

/* For what records a step. Runs the steps before it, and keeps its operands. */
bool program_run_before(struct program *program, const struct step *step);
/* Whether a result of the step that is being recorded will be kept or sent back. */
bool program_gives_out(struct program *program, const struct step *step, int result);

static inline bool program_transfers(const struct program *program, const struct step *step)
{
    return step->common.has_transfer ? step->common.transfer : program->common.transfer;
}

static inline struct store *program_store(const struct program *program)
{
    return program->request.caller.tenant->store;
}

/* Waits until no other call is updating a name that this one writes. */
bool program_take_turn(struct program *program);
int program_published_count(const struct program *program);
/* Publishes the named outputs together, and returns an object from name to info. */
struct value *program_publish(struct program *program);
/* The data of a returned symbol or an unnamed result; in a dry run, its description. */
struct value *program_fetch(struct program *program, const struct tensor *result);
/* {"result", "stats", "warnings"} */
struct value *program_reply(struct program *program, struct value *result);
