/* Compiles variants side by side, on a few threads that the whole process shares. All who want the
 * same variant for the same architecture share one compilation, and its machine code. */
#pragma once

#include "kernels/cuda/runtime/variant.h"

enum { COMPILATION_MAX_THREADS = 16 };

/* One for each processor that the server may use, and at least two. */
int compilations_thread_limit(void);

/* The threads end with the last close. These two are for one thread at a time, and any thread may
 * call the rest in between. */
void compilations_open(void);
void compilations_close(void);

/* Returns a new reference at once, or NULL. */
struct compilation *compilation_start(const struct variant *variant, int architecture,
                                      struct error *err);
/* With the last reference, one that has not begun is dropped, and one that has runs on to fill the
 * disk cache. A failure is forgotten then too. */
void compilation_release(struct compilation *compilation);

/* Returns false if it has failed. Otherwise `*cubin` becomes the machine code, which lasts as long
 * as the reference, or NULL if the monotonic clock reaches `until_us` first. */
bool compilation_await(struct compilation *compilation, int64_t until_us, const void **cubin,
                       struct error *err);

const struct variant *compilation_variant(const struct compilation *compilation);
