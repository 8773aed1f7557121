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
    int64_t ndim;
    union {
        int64_t dims[MAX_DIMS];
        struct opening { /* of STAGE_OPENING */
            uint64_t inputs_digest, stamp, random_key;
            int64_t first_rank;
        } opening;
    };
};

/* The rounds of a program that runs over a group, besides those of its collectives. */
enum stage { STAGE_OPENING, STAGE_INPUT, STAGE_EXCHANGE, STAGE_PUBLISHING, STAGE_COUNT };

/* `tag` may be NULL. */
struct proposal proposal_make(const char *op, const char *tag, int root, int reducer);
/* The ranks agree only if their digests are equal. */
struct proposal proposal_of_stage(enum stage stage, uint64_t digest);
/* The ranks then have to give the same one. */
void proposal_set_axis(struct proposal *proposal, int64_t axis);
void proposal_set_array(struct proposal *proposal, enum dtype dtype, const struct shape *shape);
/* False if it has no array that makes sense. */
bool proposal_array(const struct proposal *proposal, enum dtype *dtype, struct shape *shape);

/* Whether no rank has failed. Proposal i is that of rank first_rank + i. */
bool agreement_all_well(const struct proposal *proposals, int count, int first_rank,
                        struct error *err);
/* Whether none has failed, and all are about to do the same. */
bool agreement_of_all(const struct proposal *proposals, int count, struct error *err);
/* Whether the arrays have one dtype and shape, but for their lengths along `axis`, unless that is
 * NULL. Those of the first rank that has an array are given, and the axis is made positive. */
bool agreement_of_arrays(const struct proposal *proposals, int count, int64_t *axis,
                         enum dtype *dtype, struct shape *shape, struct error *err);
/* For send, recv and send_recv. */
bool agreement_of_pair(const struct proposal *mine, const struct proposal *theirs, int peer,
                       struct error *err);
