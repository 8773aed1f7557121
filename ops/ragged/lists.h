/* What the ragged operations share. List i is x[offsets[i]:offsets[i + 1]]. Offsets are checked on
 * the device, beside the work, and every kernel is safe whatever they hold. */
#pragma once

#include "ops/base/op.h"

#define OFFSETS_PARAM(type)                                                                        \
    PARAM(type, offsets, PARAM_ARRAY),                                                             \
        .required = true, .kinds = KINDS_INTEGER, .own_dtype = true,                               \
        .doc = "n + 1 entries for n lists; they need not start at 0."

/* Where no values bound the offsets. */
#define LISTS_UNBOUNDED MAX_ARRAY_BYTES

/* Checks their shape, and makes them int64. */
bool call_offsets(struct call *call, struct tensor **offsets);
/* The same for each of several, which must have as many lists as each other. */
bool call_offsets_list(struct call *call, const struct tensor_list *offsets);

/* Fails the call unless they never decrease and lie from 0 to `length`. Returns the status word,
 * which is `status` if a kernel has looked at them already, and that may be NULL. */
struct tensor *lists_check(struct tensor *offsets, int64_t length, struct tensor *status);

static inline int64_t list_count(const struct tensor *offsets)
{
    return offsets->shape.dims[0] - 1;
}

struct tensor *list_starts(struct tensor *offsets);
struct tensor *list_lengths(struct tensor *offsets);
/* The last offset, as a 0-d tensor. */
struct tensor *lists_end(struct tensor *offsets);
/* From 0, for lists of these lengths. */
struct tensor *offsets_from_lengths(struct tensor *lengths);

/* For each of `length` values. `list` and `position` mean nothing unless it `is_listed`. */
struct membership {
    struct tensor *list, *position, *is_listed;
};

struct membership lists_membership(struct tensor *offsets, int64_t length);
