/* A program from its bound steps to its published results. A single call is a program of one step.
 * It goes through the other files of this folder in the order expand, liveness, snapshot, build,
 * evaluate, results.
 *
 * One thread at a time. Failures are recorded in `graph`, and the step at fault in its context. */
#pragma once

#include "engine/base/state.h"
#include "engine/groups/rendezvous.h"
#include "engine/program/function.h"
#include "engine/program/program_budget.h"
#include "engine/program/scope.h"
#include "engine/program/step.h"
#include "engine/run/run.h"

struct program {
    struct execution execution; /* first, so that its context leads back here */
    struct engine *engine;
    struct request request;
    struct program_budget budget;
    /* Both are cleared before the reply is sent, so that slow readers hold no inputs. */
    struct arena arena, graph_arena;
    struct graph graph; /* of the steps from `first_step` on */
    struct fft_set ffts;
    struct scope scope;
    struct turn turn; /* for the names that it writes */
    struct common_args common;
    struct script script; /* empty for a single call */
    struct step **steps;
    struct step *call; /* the last, if it stands for the whole call; its results are the reply */
    const struct function *unexpanded; /* whose body's steps are still NULL */
    struct loop *loop;                 /* the innermost that is running */
    int step_count;
    int first_step, end_step;            /* of the graph */
    int next_step;                       /* to build */
    size_t held_bytes[POOL_MAX_DEVICES]; /* that earlier graphs have left */
    bool has_freed;
    bool describes_sent; /* in a dry run, an array without data stands for one in the request */
    bool keeps_ffts;     /* a dry run leaves its FFT plans in their cache */
    const struct result **unnamed; /* the call's results that have no name; NULL for any other */
    struct device *device;         /* for steps that have no other reason to be anywhere */
    struct device *idle_device;    /* if set, it is taken for the least loaded */
    struct buffer *overwritten;    /* that of a named array, once the store has hidden it */

    const struct op *op; /* that has the steps as its argument, or NULL for a single call */
    /* Optional. It is called before the first graph that has to be compiled. */
    void (*scout)(struct program *program);
    struct program *scouts_for; /* which keeps this one's new plans, in place of the cache */
    const struct function_use *functions; /* that its own steps call */

    /* See lockstep.h. */
    struct rendezvous rendezvous; /* with the group that it names */
    struct members *members;
    uint64_t digest; /* of what its plans have sent between nodes, and left on them */
    bool is_in_lockstep, is_confirmed;

    /* Of the latest graph that has been evaluated. */
    struct plan *plan;
    struct run_output *outputs;
    bool has_compiled;   /* any of them */
    struct value *tasks; /* of them all, with `explain` */
};

/* The steps come next, from expand.h. `common` is the caller's to fill in, unless a step has it. */
void program_begin(struct program *program, struct engine *engine, const struct request *request,
                   struct error *err);
void program_end(struct program *program);

/* Replaces the graph by an empty one, for the steps from `first_step` on. */
void program_start_graph(struct program *program, int first_step);
/* Zeroed memory that lasts as long as the program, or NULL. */
void *program_alloc(struct program *program, size_t size_bytes);
/* As scope_intern. */
struct symbol *program_symbol(struct program *program, int frame, const char *name);
/* As scope_read, but it fails if a loop of no passes has left the symbol without a value. */
struct tensor *program_read(struct program *program, struct symbol *symbol, const char *param);
/* Lets go of the value that an earlier graph has left, if there is one. */
void program_drop(struct program *program, struct symbol *symbol);

/* Removes the names that a call lists under `free`, for one that fails before it has a program. */
void program_free_names(struct engine *engine, const struct request *request);

static inline struct store *program_store(const struct program *program)
{
    return program->request.caller.space->store;
}
