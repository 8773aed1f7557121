/* Names the formats that people send in place of the one that is wanted. Any thread may call. */
#pragma once

#include <stddef.h>

#include "core/base/error.h"

/* These look at no more of a body than this. */
enum { FOREIGN_SAMPLE_BYTES = 1024 };

/* For a body that is neither .npy nor JSON, and has been refused: replaces err if its first bytes
 * explain the refusal better. */
void foreign_explain(const char *bytes, size_t length, struct error *err);

/* For a body that is said to be bare elements of this size: what it plainly is instead, or NULL. */
const char *foreign_name(const char *bytes, size_t length, size_t element_bytes);
