#include "engine/program/scope.h"

#include <string.h>

void scope_init(struct scope *scope, struct arena *arena)
{
    *scope = (struct scope){arena, .end = &scope->symbols};
}

static struct symbol **bucket_of(const struct scope *scope, const char *name)
{
    return &scope->buckets[hash_bytes(HASH_SEED, name, strlen(name)) % scope->bucket_count];
}

static void add_to_bucket(const struct scope *scope, struct symbol *symbol)
{
    struct symbol **bucket = symbol->name ? bucket_of(scope, symbol->name) : NULL;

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

struct symbol *scope_intern(struct scope *scope, const char *name)
{
    for (struct symbol *symbol = name && scope->buckets ? *bucket_of(scope, name) : NULL; symbol;
         symbol = symbol->next_in_bucket)
        if (strcmp(symbol->name, name) == 0)
            return symbol;
    struct symbol *symbol = scope->count < scope->bucket_count || grow(scope)
                                ? arena_alloc(scope->arena, sizeof *symbol)
                                : NULL;
    if (!symbol)
        return NULL;
    *symbol = (struct symbol){.name = name, .last_read = -1, .last_write = -1};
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
    }
    symbol->tensor = value;
}

struct tensor *scope_read(struct scope *scope, struct symbol *symbol, struct graph *graph)
{
    if (!symbol->tensor)
        scope_write(scope, symbol, held_to_tensor(symbol->held, graph));
    return symbol->tensor;
}
