/* Memory and references that live exactly as long as one request. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Is told of each block before it is made, and may refuse it. */
struct arena_budget {
    bool (*take)(struct arena_budget *budget, size_t size_bytes);
    size_t used_bytes; /* by all the arenas that share it */
};

/* All zeroes is an empty arena. */
struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    struct arena_budget *budget; /* optional, and must outlive the arena's blocks */
    size_t size_bytes;
    bool exhausted; /* an allocation has failed, so builders can check once, at the end */
};

/* Returns zeroed memory, or NULL. */
void *arena_alloc(struct arena *arena, size_t size_bytes);
/* Gives an empty arena a first block of just this size, for one that is small and long-lived. */
void arena_begin(struct arena *arena, size_t size_bytes);
/* After this, allocations of so many bytes in all cannot fail. */
bool arena_reserve(struct arena *arena, size_t size_bytes);
char *arena_string(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Calls release(object) when the arena is cleared, or at once if this returns false. */
bool arena_defer(struct arena *arena, void (*release)(void *), void *object);

/* Takes the arena out of its budget, so that it can outlive that. */
void arena_leave_budget(struct arena *arena);
/* Runs the deferred releases, newest first, and frees everything. The budget stays. */
void arena_clear(struct arena *arena);
