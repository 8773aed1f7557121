/* The names and temporaries of one program. */
#pragma once

#include "engine/program/held.h"

/* An output of the program's last graph. */
struct result {
    enum dtype dtype;
    struct shape shape;
    int output;
};

enum { INPUT_UNREAD = -1 };

struct symbol {
    const char *name;
    int frame;                     /* tells apart the temporaries of functions and formulas */
    int number;                    /* in the order of first mention */
    struct symbol *next;           /* in that order */
    struct symbol *next_in_bucket; /* the scope's own */
    struct symbol *next_in_graph;  /* among those that have a tensor */
    bool returned;

    /* What liveness_find says. The numbers are steps, or -1. */
    int last_read, last_write;
    int sure_write;         /* the latest that a loop of no passes cannot skip */
    int carried_until;      /* the end of the outermost loop whose next pass may read it */
    int mark;               /* for the scan's own use */
    const char *loaded_for; /* the argument that first reads it from the store, or NULL */
    int first_read;         /* that argument's step */

    struct held *held;           /* its value before the graph that is being built, or NULL */
    struct tensor *tensor;       /* its latest value, if that graph has read or written it */
    int input;                   /* of that graph, that `held` has become; or INPUT_UNREAD */
    const struct result *result; /* at the end, if it leaves the program */
    const struct result *reply;  /* if it is `returned` */
    bool is_weak; /* a number without a dtype, which takes the precision of arrays that it meets */
    bool is_placed; /* see struct graph_output */

    /* During a cut. */
    bool is_carried;               /* a loop wants it in memory */
    struct held *next_held, *room; /* in the graph's arena; and where `held` is kept from then on */
};

struct scope {
    struct arena *arena;
    struct symbol **buckets;
    size_t bucket_count, count;
    struct symbol *symbols, **end;
    struct symbol *in_graph;
};

void scope_init(struct scope *scope, struct arena *arena);
/* Finds or adds the name, which is borrowed. Only temporaries have frames. NULL adds one that no
 * step can name. Returns NULL without memory. */
struct symbol *scope_intern(struct scope *scope, int frame, const char *name);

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

static inline bool symbol_has_value(const struct symbol *symbol)
{
    return symbol->tensor || symbol->held;
}

/* It must have a value. */
static inline struct tensor_type symbol_type(const struct symbol *symbol)
{
    return symbol->tensor ? tensor_type_of(symbol->tensor) : symbol->held->type;
}

/* Whether the value that it has at a cut at this step may still be wanted. */
static inline bool symbol_is_needed_after(const struct symbol *symbol, int step)
{
    return symbol->last_read > step || symbol->carried_until >= step ||
           (symbol_is_published(symbol) && symbol->last_write < step);
}
