/* A value tree in a file, exactly: every bit of its numbers, strings and arrays, with a checksum.
 * Any thread may call. Descriptors are borrowed, and are at the start of their file. */
#pragma once

#include "engine/bind/value.h"

/* The arrays must be in main memory, at `bytes`. Fails with errno set. */
bool value_file_write(int fd, const struct value *value);
/* Fails with invalid_format for a file that is damaged, or is something else. */
struct value *value_file_read(struct arena *arena, int fd, struct error *err);
