/* One call's dealings with the other ranks: what collectives and point-to-point calls share.
 *
 * There are two rounds. In the first, before any memory is held, ranks agree on the call and learn
 * its shape. In the second they confirm that each has its memory. A rank whose own call fails still
 * attends the round that is due and says so, which fails the others at once and keeps all in step.
 */
#pragma once

#include "engine/groups/group.h"
#include "engine/program/program.h"

struct rendezvous {
    struct program *program;
    struct request request; /* with the group's deadline */
    struct group *group;
    rank_set ranks;       /* those whose turn this call holds */
    int local_rank, peer; /* of a pair; `peer` is -1 in a collective */
    int rounds_due;
    struct proposal proposal; /* without an array */
};

extern const struct op collective_ops[], pair_ops[];

/* These record failures in the program's graph. */

/* Finds the named group, or without a name that of the devices. */
bool rendezvous_find(struct rendezvous *rendezvous, struct program *program, const char *name,
                     const struct device_list *devices);
/* Waits for the turn of every local rank, or only that of the pair's. */
bool rendezvous_enter(struct rendezvous *rendezvous, struct proposal proposal);

/* Holds the next round. `arrays` has one for each attending local rank, or is NULL. Returns every
 * rank's proposal, or in a pair the peer's. */
const struct proposal *rendezvous_round(struct rendezvous *rendezvous, struct tensor *const *arrays,
                                        struct error *err);
/* The second round. */
bool rendezvous_confirm(struct rendezvous *rendezvous, struct error *err);

/* Attends the round that is due if the call has failed, and lets go of the group. */
void rendezvous_close(struct rendezvous *rendezvous);
