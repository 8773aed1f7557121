#include "core/base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"

struct arena_block {
    struct arena_block *next;
    size_t size_bytes, used_bytes;
    alignas(max_align_t) char bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*release)(void *);
    void *object;
};

/* The first block is small, since every call has an arena and thousands may be queued. */
static size_t next_block_bytes(const struct arena *arena)
{
    return arena->blocks ? MIN(2 * arena->blocks->size_bytes, MIB) : 4 * KIB;
}

static struct arena_block *add_block(struct arena *arena, size_t size_bytes)
{
    struct arena_budget *budget = arena->budget;
    struct arena_block *block =
        !budget || budget->take(budget, size_bytes) ? malloc(sizeof *block + size_bytes) : NULL;

    if (block) {
        *block = (struct arena_block){arena->blocks, size_bytes, 0};
        arena->blocks = block;
        arena->size_bytes += size_bytes;
        if (budget)
            budget->used_bytes += size_bytes;
    }
    return block;
}

void arena_begin(struct arena *arena, size_t size_bytes)
{
    arena->exhausted |= !add_block(arena, size_bytes);
}

bool arena_reserve(struct arena *arena, size_t size_bytes)
{
    const struct arena_block *block = arena->blocks;

    if ((block && block->size_bytes - block->used_bytes >= size_bytes) ||
        add_block(arena, MAX(size_bytes, next_block_bytes(arena))))
        return true;
    arena->exhausted = true;
    return false;
}

void *arena_alloc(struct arena *arena, size_t size_bytes)
{
    const size_t padded = align_up(MIN(size_bytes, SIZE_MAX / 4), alignof(max_align_t));

    if (!arena_reserve(arena, padded))
        return NULL;
    struct arena_block *block = arena->blocks;
    block->used_bytes += padded;
    /* A large allocation has filled a block of its own, so the one before goes on being used. */
    if (padded == block->size_bytes && block->next) {
        arena->blocks = block->next;
        block->next = arena->blocks->next;
        arena->blocks->next = block;
    }
    return memset(block->bytes + block->used_bytes - padded, 0, size_bytes);
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);

    return copy ? memcpy(copy, text, length) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    char text[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return arena_string(arena, text, strlen(text));
}

bool arena_defer(struct arena *arena, void (*release)(void *), void *object)
{
    struct arena_cleanup *cleanup = arena_alloc(arena, sizeof *cleanup);

    if (!cleanup) {
        release(object);
        return false;
    }
    *cleanup = (struct arena_cleanup){arena->cleanups, release, object};
    arena->cleanups = cleanup;
    return true;
}

void arena_leave_budget(struct arena *arena)
{
    if (arena->budget)
        arena->budget->used_bytes -= arena->size_bytes;
    arena->budget = NULL;
}

void arena_clear(struct arena *arena)
{
    struct arena_budget *budget = arena->budget;

    arena_leave_budget(arena);
    for (const struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->release(cleanup->object);
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;

        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){.budget = budget};
}
