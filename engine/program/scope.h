/* The names and temporaries of one program. */
#pragma once

#include "engine/program/held.h"

/* An output of the program's last graph. */
struct result {
    enum dtype dtype;
    struct shape shape;
    int output;
};

struct symbol {
    const char *name;
    struct symbol *next;           /* in the order of first mention */
    struct symbol *next_in_bucket; /* the scope's own */
    struct symbol *next_in_graph;  /* among those that have a tensor */
    struct held *held;             /* its value before the graph that is being built, or NULL */
    struct tensor *tensor;         /* its latest value, if that graph has read or written it */
    const struct result *result;   /* at the end, if it leaves the program */
    int last_read, last_write;     /* steps, or -1 */
    bool returned;
    bool is_placed; /* see struct graph_output */
};

struct scope {
    struct arena *arena;
    struct symbol **buckets;
    size_t bucket_count, count;
    struct symbol *symbols, **end;
    struct symbol *in_graph;
};

void scope_init(struct scope *scope, struct arena *arena);
/* Finds or adds the name, which is borrowed. NULL adds a temporary that no step can name. Returns
 * NULL without memory. */
struct symbol *scope_intern(struct scope *scope, const char *name);

void scope_write(struct scope *scope, struct symbol *symbol, struct tensor *value);
/* The symbol must have a value. */
struct tensor *scope_read(struct scope *scope, struct symbol *symbol, struct graph *graph);

static inline bool symbol_is_temporary(const struct symbol *symbol)
{
    return !symbol->name || symbol->name[0] == '$';
}

/* Whether the program keeps it under its name when it succeeds. */
static inline bool symbol_is_published(const struct symbol *symbol)
{
    return symbol->last_write >= 0 && !symbol_is_temporary(symbol);
}
