/* One call's dealings with the other ranks: what collectives and point-to-point calls share.
 *
 * There are two rounds. In the first, before any memory is held, ranks agree on the call and learn
 * its shape. In the second they confirm that each has its memory. A rank whose own call fails still
 * attends the round that is due and says so, which fails the others at once and keeps all in step.
 */
#pragma once

#include "engine/program/program.h"

struct meeting {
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
bool meeting_find(struct meeting *meeting, struct program *program, const char *name,
                  const struct device_list *devices);
/* Waits for the turn of every local rank, or only that of the pair's. */
bool meeting_enter(struct meeting *meeting, struct proposal proposal);

/* Holds the next round. `arrays` has one for each attending local rank, or is NULL. Returns every
 * rank's proposal, or in a pair the peer's. */
const struct proposal *meeting_round(struct meeting *meeting, struct tensor *const *arrays,
                                     struct error *err);
/* The second round. */
bool meeting_confirm(struct meeting *meeting, struct error *err);

/* Attends the round that is due if the call has failed, and lets go of the group. */
void meeting_close(struct meeting *meeting);
