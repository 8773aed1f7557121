/* One call's dealings with the other ranks. They meet in rounds, in which each says what it is
 * about to do. One comes before any memory is held, to agree on the call, and one before data
 * moves, to confirm that each has its memory. A rank whose own call fails still attends the round
 * that is due and says so, which fails the others at once and keeps all in step. One thread at a
 * time. */
#pragma once

#include "core/graph/primitive.h"
#include "engine/groups/groups.h"

struct rendezvous {
    const struct request *call;
    int64_t patience_ms;    /* for each wait, or 0 if the call's own deadline is the only one */
    struct request request; /* see rendezvous_wait */
    struct group *group;
    rank_set ranks;       /* those whose turn this call holds */
    int local_rank, peer; /* of a pair; `peer` is -1 in a collective */
    int64_t rounds_due;
    int exchanges_due;        /* that the others have been promised */
    struct proposal proposal; /* without an array */
};

struct rendezvous rendezvous_make(const struct request *call, int64_t patience_ms);
/* The call, with the deadline of a wait that begins now. */
const struct request *rendezvous_wait(struct rendezvous *rendezvous);

/* Finds the named group, or without a name that of the devices. */
bool rendezvous_find(struct rendezvous *rendezvous, const char *name,
                     const struct device_list *devices, struct scheduler *scheduler,
                     struct error *err);
/* Waits for the turn of every local rank, or only that of the pair's. */
bool rendezvous_enter(struct rendezvous *rendezvous, int64_t round_count, struct error *err);

/* Holds the next round. `arrays` has one for each attending local rank, or is NULL. Returns every
 * rank's proposal, or in a pair the peer's. */
const struct proposal *rendezvous_round(struct rendezvous *rendezvous, struct tensor *const *arrays,
                                        struct error *err);
/* A round in which all must be about to do the same. Returns NULL, with no more due, if not. */
const struct proposal *rendezvous_agree(struct rendezvous *rendezvous, struct tensor *const *arrays,
                                        struct error *err);
/* A round in which it only matters that none has failed. */
bool rendezvous_confirm(struct rendezvous *rendezvous, struct error *err);

/* Runs one of the `count` exchanges that a plan has here. The ranks first agree on its digest. */
bool rendezvous_exchange(struct rendezvous *rendezvous, const struct invocation *exchange,
                         int count, uint64_t digest, struct error *err);

/* Attends the round that is due if the call has failed with this code, and lets go of the group. */
void rendezvous_close(struct rendezvous *rendezvous, enum error_code code);
