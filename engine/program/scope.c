#include "engine/program/scope.h"

#include <string.h>

void scope_init(struct scope *scope, struct arena *arena)
{
    *scope = (struct scope){arena, .end = &scope->symbols};
}

static struct symbol **bucket_of(const struct scope *scope, int frame, const char *name)
{
    const uint64_t seed = hash_bytes(HASH_SEED, &frame, sizeof frame);

    return &scope->buckets[hash_bytes(seed, name, strlen(name)) % scope->bucket_count];
}

static void add_to_bucket(const struct scope *scope, struct symbol *symbol)
{
    struct symbol **bucket = symbol->name ? bucket_of(scope, symbol->frame, symbol->name) : NULL;

    if (bucket) {
        symbol->next_in_bucket = *bucket;
        *bucket = symbol;
    }
}

static bool grow(struct scope *scope)
{
    const size_t count = 4 * scope->bucket_count + 7;
    struct symbol **buckets = arena_alloc(scope->arena, count * sizeof(struct symbol *));

    if (!buckets)
        return false;
    scope->buckets = buckets;
    scope->bucket_count = count;
    for (struct symbol *symbol = scope->symbols; symbol; symbol = symbol->next)
        add_to_bucket(scope, symbol);
    return true;
}

struct symbol *scope_intern(struct scope *scope, int frame, const char *name)
{
    frame = name && *name == '$' ? frame : 0;
    for (struct symbol *symbol = name && scope->buckets ? *bucket_of(scope, frame, name) : NULL;
         symbol; symbol = symbol->next_in_bucket)
        if (symbol->frame == frame && strcmp(symbol->name, name) == 0)
            return symbol;
    struct symbol *symbol = scope->count < scope->bucket_count || grow(scope)
                                ? arena_alloc(scope->arena, sizeof *symbol)
                                : NULL;
    if (!symbol)
        return NULL;
    *symbol = (struct symbol){name,
                              frame,
                              (int)scope->count,
                              .last_read = -1,
                              .last_write = -1,
                              .sure_write = -1,
                              .carried_until = -1};
    add_to_bucket(scope, symbol);
    *scope->end = symbol;
    scope->end = &symbol->next;
    scope->count++;
    return symbol;
}

void scope_write(struct scope *scope, struct symbol *symbol, struct tensor *value)
{
    if (!symbol->tensor) {
        symbol->next_in_graph = scope->in_graph;
        scope->in_graph = symbol;
        symbol->input = INPUT_UNREAD;
    }
    symbol->tensor = value;
}

struct tensor *scope_read(struct scope *scope, struct symbol *symbol, struct graph *graph)
{
    const int input = graph->inputs.count;

    if (!symbol->tensor) {
        scope_write(scope, symbol, held_to_tensor(symbol->held, graph));
        symbol->input = input;
    }
    return symbol->tensor;
}
