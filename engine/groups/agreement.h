/* What ranks tell each other before data moves. Every rank sees the same proposals and judges them
 * the same way, so all go on or all refuse, and the group stays in step. */
#pragma once

#include "core/base/shape.h"

/* Sent as bytes between servers. Nothing in one that has been received is trusted. */
struct proposal {
    char op[16];
    uint64_t tag; /* a hash */
    int32_t root, reducer;
    int32_t failure; /* 1 + the code of the error that this rank's call has met, or 0 */
    int32_t dtype;   /* -1 on a rank that has no array */
    int64_t ndim, dims[MAX_DIMS];
};

/* `tag` may be NULL. */
struct proposal proposal_make(const char *op, const char *tag, int root, int reducer);
void proposal_set_array(struct proposal *proposal, enum dtype dtype, const struct shape *shape);
/* False if it has no array that makes sense. */
bool proposal_array(const struct proposal *proposal, enum dtype *dtype, struct shape *shape);

/* Whether no rank has failed. Proposal i is that of rank first_rank + i. */
bool agreement_all_well(const struct proposal *proposals, int count, int first_rank,
                        struct error *err);
/* For a collective. `*array` becomes a proposal that has an array, or NULL if none has. */
bool agreement_of_all(const struct proposal *proposals, int count, const struct proposal **array,
                      struct error *err);
/* For send, recv and send_recv. */
bool agreement_of_pair(const struct proposal *mine, const struct proposal *theirs, int peer,
                       struct error *err);
