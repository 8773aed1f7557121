/* Checks that many operations share. Each returns false after recording the failure. */
#pragma once

#include "ops/base/op.h"

/* The members of struct op that give its parameters. */
#define TAKES(family) .params = family##_params, .args_bytes = sizeof(struct family##_args)

#define OVERWRITE_PARAM(type)                                                                      \
    PARAM(type, overwrite, PARAM_BOOL),                                                            \
        .overwrites = true,                                                                        \
        .doc = "Reuse the memory and name of `x`. A failure after writing began deletes the name."

bool call_axis(struct call *call, const struct shape *shape, int64_t given, const char *param,
               int *axis);
/* Distinct axes, into `axes`, which has room for MAX_DIMS. */
bool call_axes(struct call *call, const struct shape *shape, const struct int_list *given,
               const char *param, int *axes);
/* Every axis when `member` of the arguments was not given. */
bool call_axis_set(struct call *call, const struct shape *shape, const struct int_list *member,
                   const char *param, axis_set *axes);
/* As NumPy reads axis=None for take, cumsum and the like: `*x` is flattened. */
bool call_axis_or_flatten(struct call *call, struct tensor **x, const int64_t *member, int *axis);

bool call_rank_fits(struct call *call, int ndim, const char *param);
bool call_min_rank(struct call *call, const struct tensor *x, int ndim, const char *param);
bool call_shape(struct call *call, const struct int_list *given, const char *param,
                struct shape *shape);

/* The number, when `numbers` holds exactly one that is real, as int64, uint64 or float64. */
bool call_number(struct call *call, const struct numbers *numbers, const char *param,
                 enum dtype *dtype, union scalar *value);

union scalar numbers_at(const struct numbers *numbers, int64_t index, enum dtype as);
