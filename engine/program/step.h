/* One step of a program: its bound arguments, and where its results go. */
#pragma once

#include "engine/bind/bind.h"
#include "engine/names/names.h"
#include "engine/run/execution.h"
#include "engine/run/shard_key.h"

/* The keys that every computing call takes. */
struct common_args {
    bool dry_run, explain, async;
    struct keeping keeping;
    int64_t max_device_memory, timeout_ms;
    struct int_list devices;
    struct device *device, *out_device;
    struct shard_key shard;
    const char *group; /* also if it is the operation's own argument, or that of `shard` */
    bool transfer;
    const struct value *out, *free;
    bool has_max_device_memory, has_device, has_out_device, has_transfer;
};

/* The whole table; the part that a program's steps take; the part that the program takes. */
extern const struct param call_params[], *const step_params, program_params[];

/* A symbol that a loop's body assigns. */
struct carry {
    struct symbol *symbol;
    int sure_write;     /* the symbol's, before the loop */
    bool exists_before; /* as far as the steps show */
    bool is_typed;      /* it had a value when the loop started, so the rest is set */
    bool is_weak;
    struct tensor_type type;
};

struct loop {
    struct loop *outer;
    int first, last;             /* the steps around its body */
    struct symbol *flag, *index; /* may be NULL */
    struct carry *carries;
    int carry_count;
    bool is_cut; /* a pass is more than one graph */
    struct repetition repetition;
};

struct step {
    enum step_kind {
        STEP_CALL,
        STEP_ALIAS, /* its results are its operands, in the order of its table */
        STEP_LOOP,
        STEP_END,
    } kind;
    int position; /* of the client's own step that it is part of, or -1 */
    struct call call;
    struct common_args common;
    struct operand *operands;
    const struct operand *overwritten; /* with `overwrite`; it has a name, which is outs[0] */
    struct tensor *original;           /* its value, where it was before the step */
    int out_count;
    const char **outs;           /* one for each result, or NULL for one that is not named */
    struct symbol **out_symbols; /* those of the first `out_count` */
    struct loop *loop;           /* that it starts or ends */
    struct symbol **holders;     /* of its values during a cut */
    struct bound_step *as_bound; /* see step_rewind */
};

enum step_form {
    STEP_IN_PROGRAM,       /* it may name temporaries, and has the key "op" or "function" */
    STEP_IS_CALL,          /* it takes the keys of a whole call */
    STEP_IS_FUNCTION_CALL, /* and "function" */
};

/* Binds `own` and one of the tables above together, and ignores the keys that `named` lists. */
bool common_bind(struct binder *binder, const struct value *args, const char *owner,
                 struct binding *own, const struct param *table, const struct param *named,
                 struct common_args *common);

/* What it is bound to is in `arena`. */
bool step_bind(struct step *step, struct graph *graph, struct arena *arena, const struct op *op,
               const struct value *args, enum step_form form);
bool step_bind_loop(struct step *step, struct graph *graph, struct arena *arena,
                    const struct value *args);

/* Building a step changes its arguments. The first call saves them in `arena`, and later ones bring
 * them back. Returns false without memory. */
bool step_rewind(struct step *step, struct arena *arena);
