/* Numbers and arrays that are written out in a call. */
#pragma once

#include "engine/bind/value.h"
#include "ops/base/op.h"

/* Reads a boolean, a number or the name of a non-finite one, in the widest dtype of its kind. */
bool literal_scalar(const struct value *value, enum dtype *dtype, union scalar *scalar);

/* Reads a number or nested lists as bool, int64, uint64, float64 or complex128. */
bool literal_untyped(struct arena *arena, const struct value *value, const char *param,
                     struct numbers *numbers, struct error *err);
/* Reads {"dtype", "shape", "data"}, whose keys have been bound. `shape` may be NULL. */
bool literal_typed(struct arena *arena, enum dtype dtype, const struct shape *shape,
                   const struct value *data, const char *param, struct numbers *numbers,
                   struct error *err);
