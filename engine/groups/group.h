/* One group of ranks, some or all of which are devices of this server. Any thread may call.
 *
 * A wait that ends without its partner leaves the ranks out of step, so it breaks the group: the
 * communicators are aborted, and every call fails from then on. Data of two calls never mixes. */
#pragma once

#include "engine/base/transit.h"
#include "engine/groups/agreement.h"
#include "engine/run/scheduler.h"

enum { GROUP_MAX_RANKS = 4096, GROUP_MAX_PARCELS = 64 };

/* Bit i stands for local rank i. */
typedef uint32_t rank_set;

/* An array that a rank has sent to itself. */
struct parcel {
    int rank;
    uint64_t tag;
    struct array array;
    struct transit transit; /* while the group holds it */
};

/* One rank's half of a swap of bytes. Either size may be 0. */
struct exchange {
    int peer;
    const void *sent;
    void *received;
    size_t sent_bytes, received_bytes;
};

struct group {
    /* Immutable. */
    struct pool *pool;
    int world_size, first_rank;
    struct device_list devices;
    bool has_comms;             /* without them, every rank is local and data moves by copies */
    struct proposal *proposals; /* pinned; see group_proposals */

    atomic_int references;
    atomic_bool is_formed;
    pthread_mutex_t mutex; /* guards the rest, and every use of a communicator */
    struct backend_comm *comms[POOL_MAX_DEVICES];
    size_t comm_bytes[POOL_MAX_DEVICES]; /* in the ledgers */
    int64_t started_us;                  /* when the communicators were begun, or 0 */
    bool broken;
    char reason[400];
    rank_set busy;
    struct link offers; /* exchanges between local ranks that wait for their other half */
    int parcel_count;
    struct parcel parcels[GROUP_MAX_PARCELS];
};

/* One that has communicators must be formed before it is used. */
struct group *group_create(struct pool *pool, const struct device_list *devices, int world_size,
                           int first_rank, bool has_comms, struct error *err);
struct group *group_retain(struct group *group);
void group_release(struct group *group);

/* The request of each function that waits must have a deadline. */

/* Charges the communicators to the ledger, starts them, and waits until every rank has joined. A
 * group within this server needs no id. It goes on starting if the request gives up, for any number
 * of others to wait for. A group of one rank takes no memory, and needs no scheduler. */
bool group_form(struct group *group, const struct comm_id *id, struct scheduler *scheduler,
                const struct request *request, struct error *err);

void group_break(struct group *group, const char *reason);
bool group_is_broken(struct group *group);

/* A rank takes part in one call at a time. Giving up here does not break the group. */
bool group_take_turn(struct group *group, rank_set ranks, const struct request *request,
                     struct error *err);
void group_end_turn(struct group *group, rank_set ranks);

/* For the holder of its turn: a local rank's own proposal, followed by room for everyone's. */
struct proposal *group_proposals(const struct group *group, int local_rank);

/* Runs the work for every local rank. Where those are all the ranks, it first waits until no other
 * such group is using their GPUs, and once begun it is finished even if the request gives up. */
bool group_run_all(struct group *group, struct collective_work *works,
                   const struct request *request, struct error *err);
/* Runs an exchange of bytes with another rank, local or not. */
bool group_exchange(struct group *group, int local_rank, const struct exchange *exchange,
                    const struct request *request, struct error *err);

/* Takes a reference to the array's buffer. */
bool group_post_parcel(struct group *group, struct parcel parcel, const struct caller *sender,
                       struct error *err);
/* Waits for the rank's oldest parcel, which must have this tag. The caller gets its reference. */
bool group_take_parcel(struct group *group, struct parcel *parcel, const struct request *request,
                       struct error *err);
