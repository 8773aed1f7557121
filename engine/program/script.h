/* A list of steps as a client writes it, read into statements: formulas are translated, and each
 * operation and function is looked up. A script never changes, and any thread may read it. */
#pragma once

#include "engine/bind/catalog.h"
#include "engine/program/statement.h"

/* Of loops and functions within each other. */
enum { SCRIPT_MAX_DEPTH = 16 };

struct script_reader {
    struct arena *arena; /* holds the statements, which also borrow from the steps */
    const struct catalog *catalog;
    int64_t max_steps;
    /* Returns a function's table, and sets its script. The caller keeps both alive. */
    const struct op *(*find_function)(void *context, const char *name, struct script *body,
                                      struct error *err);
    void *context;
};

bool script_read(const struct script_reader *reader, const struct value *steps,
                 struct script *script, struct error *err);
/* The next two give a script whose last statement stands for the whole call, and has its keys. */
/* Of `eval`. The keys that `common` lacks are its temporaries. */
bool script_read_eval(const struct script_reader *reader, const struct value *args,
                      const struct param *common, struct script *script, struct error *err);
bool script_of_function(struct arena *arena, const struct op *table, const struct script *body,
                        const struct value *args, struct script *script, struct error *err);

/* The table of an operation that takes these arrays, and gives them back as its results. */
struct param *script_array_params(struct arena *arena, const char *const *names, int count);
