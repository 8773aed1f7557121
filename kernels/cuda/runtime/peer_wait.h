/* NCCL's kernel spins until the other ranks come. Loading code onto a GPU waits for every kernel on
 * it, and meanwhile holds a lock of the driver's that each launch needs, which would stop all of
 * that GPU's calls. So what is known to load code first waits here, where it holds up nothing else.
 * Any thread may call. */
#pragma once

#include <stdint.h>

#include "core/base/list.h"

/* One communicator's. It starts as zeroes, and one thread at a time may begin or end it. */
struct peer_wait {
    struct link link;
    int ordinal;
    uint64_t serial; /* 0 unless it is under way */
};

/* The kernel has been seen running, or has ended. Either may be repeated. */
void peer_wait_begin(struct peer_wait *wait, int ordinal);
void peer_wait_end(struct peer_wait *wait);

/* Returns once the waits that are now under way on this GPU have ended. Later ones do not count, so
 * that groups which overlap cannot put a load off for ever. */
void peer_waits_outlast(int ordinal);
