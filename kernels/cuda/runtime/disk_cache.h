/* Compiled kernels that outlive the process, in $ARRAYD_KERNEL_CACHE, $XDG_CACHE_HOME/arrayd or
 * ~/.cache/arrayd. An empty ARRAYD_KERNEL_CACHE turns it off. Any failure is just a miss. Threads
 * and processes may share the directory. */
#pragma once

#include <stddef.h>

/* Returns what was written under exactly this key, for the caller to free, or NULL. */
void *disk_cache_read(const char *key);
void disk_cache_write(const char *key, const void *value, size_t size_bytes);
