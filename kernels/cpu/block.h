/* Short runs of elements in the wide form of union scalar. This is the interpreter's only code for
 * each dtype. The imaginary part of anything that is not complex is unspecified. */
#pragma once

#include "core/base/dtype.h"

/* Enough to amortise dispatch, and few enough for a whole expression to fit on the stack. */
enum { BLOCK_LENGTH = 128 };

/* Offsets are in elements. */
void block_load(union scalar *to, enum dtype dtype, const void *data, const int64_t *offsets,
                int count);
void block_store(const union scalar *from, enum dtype dtype, void *data, const int64_t *offsets,
                 int count);

/* Rounds or wraps each value to one that the dtype can hold. */
void block_round(union scalar *values, enum dtype dtype, int count);
/* scalar_cast of each value. */
void block_cast(union scalar *to, enum dtype to_dtype, const union scalar *from,
                enum dtype from_dtype, int count);
