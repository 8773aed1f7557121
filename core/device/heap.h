/* Main memory for the bytes of arrays, and how much free memory the process holds on to.
 *
 * glibc serves blocks of up to 32 MiB from its arenas, where they stay resident once they are
 * freed. That is fast, since fresh pages are slow, but under a mixed load it comes to about 1 GiB.
 * Where the budgets are small enough for that to matter, two things bound it. Freed arrays wait in
 * one small cache that all threads share. And when the rest of the process has grown by a quarter
 * of the budgets, free pages are returned, and for a while each large block gets pages of its own.
 * Any thread may call. */
#pragma once

#include <stddef.h>

/* Call it before there is work, with the sum of the budgets that lie in main memory. */
void heap_fit(size_t budget_bytes);

/* These return memory with undefined contents, or NULL. */
void *heap_alloc(size_t size_bytes);
void *heap_alloc_aligned(size_t size_bytes, size_t alignment);
void heap_free(void *block);

/* Says that so much is being allocated by other means, which is when the process may grow. */
void heap_note(size_t size_bytes);
/* Returns all free memory to the system. */
void heap_trim(void);
