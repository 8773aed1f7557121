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
    COLLECTIVE_EXCHANGE, /* between two ranks only */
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
    static const struct collective_pattern patterns[COLLECTIVE_EXCHANGE + 1] = {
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

/* One rank's part. Memory is on its device or pinned, and nothing else is using it. */
struct collective_work {
    struct backend_comm *comm;
    enum collective_kind kind;
    enum reducer_kind reducer; /* sum, product, minimum or maximum; NaN only in the first two */
    enum dtype dtype;          /* an integer of 8, 32 or 64 bits, float32 or float64 */
    int root;                  /* of an exchange: the other rank */
    const void *in;            /* NULL on a rank that sends nothing */
    void *out;                 /* NULL on a rank that receives nothing */
    size_t count;              /* elements in a block; of an exchange, those sent */
    size_t received_count;     /* of an exchange */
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
