/* One step of a program: its bound arguments, and where its results go. */
#pragma once

#include "engine/bind/bind.h"
#include "engine/names/names.h"

/* The keys that every computing call takes. */
struct common_args {
    bool dry_run, explain, async;
    struct keeping keeping;
    int64_t max_device_memory, timeout_ms;
    struct int_list devices;
    struct device *device, *out_device;
    bool transfer;
    const struct value *out, *free;
    bool has_max_device_memory, has_device, has_out_device, has_transfer;
};

/* The whole table; the part that a program's steps take; the part that the program takes. */
extern const struct param call_params[], *const step_params, program_params[];

struct step {
    struct call call;
    struct common_args common;
    struct operand *operands;
    const struct operand *overwritten; /* with `overwrite`; it has a name, which is outs[0] */
    struct tensor *original;           /* its value, where it was before the step */
    int out_count;
    const char **outs;           /* one for each result, or NULL for one that is not named */
    struct symbol **out_symbols; /* those of the first `out_count` */
};

/* Distinct devices of the pool. */
bool devices_from(struct pool *pool, const struct int_list *indices, struct device_list *devices,
                  struct error *err);

/* Binds `own` and one of the tables above together. */
bool common_bind(struct binder *binder, const struct value *args, const char *owner,
                 struct binding *own, const struct param *table, struct common_args *common);

/* Only a step that is `in_program` may name temporaries, and it has an "op" key. What it is
 * bound to is in `arena`. */
bool step_bind(struct step *step, struct graph *graph, struct arena *arena, const struct op *op,
               const struct value *args, bool in_program);
