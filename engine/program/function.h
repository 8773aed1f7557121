/* A program that is kept, and is called as an operation is. It never changes once it is defined, so
 * replacing or deleting its name disturbs no call. Any thread may call. */
#pragma once

#include <stdatomic.h>

#include "engine/program/program_ops.h"
#include "engine/program/script.h"

enum { FUNCTION_MAX_INPUTS = 64, FUNCTION_MAX_RESULTS = 64 };

struct function_use {
    struct function *function; /* a reference */
    struct function_use *next;
};

/* A resident name that its steps touch. */
struct function_access {
    const char *name;
    bool reads, writes; /* `reads` is of the value from before the call */
    bool is_default;    /* it is read only if the call leaves out an input */
};

struct function {
    /* First, so that a table leads back here. It has the name, the doc as its summary, an array
     * parameter for each input and, if there are several, the names of the results. */
    struct op op;
    atomic_int references;
    uint64_t serial;                /* no other function has had it since the server started */
    struct function_record *record; /* see functions/record.h */
    struct arena arena;             /* holds everything here */
    /* {inputs, defaults, steps, return, doc}, as they were given; some may be absent. */
    const struct value *definition;
    struct script script;
    int input_count, result_count;
    const char **inputs, **returns;   /* as the steps name them, so temporaries have their `$` */
    struct function_use *uses;        /* those that its own steps call, each once */
    struct function_access *accesses; /* with those of the functions that it uses */
    int access_count;
    bool is_one_graph; /* it has no loop, and no step that depends on data or on other ranks */
};

struct function *function_retain(struct function *function);
/* Takes void so that it can be deferred. */
void function_release(void *function);

/* Where the functions that steps call are looked up. */
struct function_source {
    /* Returns a new reference, or NULL with err set. */
    struct function *(*find)(void *context, const char *name, struct error *err);
    void *context;
};

/* What a script_reader's find_function needs. */
struct function_finder {
    struct function_source source;
    struct arena *arena;       /* releases the references */
    struct function_use *uses; /* those found so far, so that a name means one function */
};

/* The function is borrowed from the finder's arena. */
struct function *function_finder_get(struct function_finder *finder, const char *name,
                                     struct error *err);
const struct op *function_finder_find(void *finder, const char *name, struct script *body,
                                      struct error *err);
