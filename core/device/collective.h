/* What the ranks of a communicator are asked to do together. */
#pragma once

#include "core/device/work.h"

enum collective_kind {
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_REDUCE,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_TRANSFERS, /* each rank has its own list, and waits only for the ranks in it */
};

/* Every collective moves one block from each sender to each receiver. */
struct collective_pattern {
    bool from_root, to_root; /* only the root sends, or receives */
    bool splits;             /* the input has a block for each receiver */
    bool gathers;            /* the output has a block for each sender */
    bool reduces;            /* the senders' blocks are combined */
};

static inline struct collective_pattern collective_pattern(enum collective_kind kind)
{
    static const struct collective_pattern patterns[COLLECTIVE_TRANSFERS + 1] = {
        [COLLECTIVE_ALL_REDUCE] = {.reduces = true},
        [COLLECTIVE_REDUCE] = {.to_root = true, .reduces = true},
        [COLLECTIVE_BROADCAST] = {.from_root = true},
        [COLLECTIVE_REDUCE_SCATTER] = {.splits = true, .reduces = true},
        [COLLECTIVE_ALL_GATHER] = {.gathers = true},
        [COLLECTIVE_GATHER] = {.to_root = true, .gathers = true},
        [COLLECTIVE_SCATTER] = {.from_root = true, .splits = true},
        [COLLECTIVE_ALL_TO_ALL] = {.splits = true, .gathers = true},
    };

    return patterns[kind];
}

/* Bytes to or from a rank of another process. Between two ranks, sends and receives match in the
 * order of their lists, and all ranks list their transfers in one global order. */
struct comm_transfer {
    int peer;
    bool receives;
    void *data;
    size_t size_bytes; /* not 0 */
};

/* One rank's part. Memory is on its device or pinned, and nothing else is using it. */
struct collective_work {
    struct backend_comm *comm;
    enum collective_kind kind;
    enum reducer_kind reducer; /* sum, product, minimum or maximum; NaN only in the first two */
    enum dtype dtype;          /* an integer of 8, 32 or 64 bits, float32 or float64 */
    int root;
    const void *in; /* NULL on a rank that sends nothing */
    void *out;      /* NULL on a rank that receives nothing */
    size_t count;   /* elements in a block */
    /* All that COLLECTIVE_TRANSFERS needs. The list may be empty, and must outlive the work. */
    const struct comm_transfer *transfers;
    int transfer_count;
};

/* What the ranks of a communicator find each other by. */
struct comm_id {
    unsigned char bytes[128];
};

struct comm_request {
    struct comm_id id;
    int world_size, first_rank, local_count;
    struct backend_device *const *devices; /* of the local ranks */
};

enum comm_state { COMM_IDLE, COMM_BUSY, COMM_FAILED };
