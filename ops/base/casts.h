/* Conversions that can change values, which never happens without a word. */
#pragma once

#include "ops/base/op.h"

extern const struct warning cast_changed_values;

/* Whether a finite number becomes infinite in `to`. */
bool cast_overflows(union scalar value, enum dtype from, enum dtype to);

/* For a cast that the caller did not ask for. It warns if a value loses more than its last digits:
 * a fraction, an imaginary part, or a size that the dtype cannot hold. */
struct tensor *cast_implicitly(struct tensor *x, enum dtype dtype);
/* a + b in the dtype of `a`, with the same warning, also if integers are rounded on the way. */
struct tensor *cast_sum(struct tensor *a, struct tensor *b);
/* For a cast that was asked for, where dropping fractions and wrapping integers is the purpose. It
 * warns of dropped imaginary parts, and of floats that an integer dtype cannot hold. */
struct tensor *cast_explicitly(struct tensor *x, enum dtype dtype);
/* To an integer or bool dtype. It fails the call, for `param`, if a value would change. */
struct tensor *cast_exactly(struct tensor *x, enum dtype dtype, const char *param);

/* One value that `dtype` can hold, as a 0-d tensor of that dtype. NULL gives zero. */
struct tensor *call_single_value(struct call *call, struct tensor *value, enum dtype dtype,
                                 const char *param);
/* For an operation that makes values up to `value`: refuses if `dtype` is an integer that cannot
 * hold it, and warns if it is a float that cannot. */
bool call_reaches(struct call *call, union scalar value, enum dtype from, enum dtype dtype);
