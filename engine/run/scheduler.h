/* Decides where work goes, and when it gets its memory. Any thread may call.
 *
 * A call claims its whole peak on all its devices at once, and claims that share a device are
 * granted in turn: namespaces alternate, and each one's go oldest first. A waiting call holds
 * nothing that cannot be spilled, so none can deadlock.
 */
#pragma once

#include "engine/base/request.h"

struct scheduler {
    struct pool *pool;
    int64_t wait_ms;
    struct link waiting; /* by round; guarded by the pool's mutex */
    int64_t round;       /* the latest that has been served; likewise */
};

struct claim {
    struct link link;
    int64_t round;
    device_set devices;
    size_t bytes[POOL_MAX_DEVICES];
    struct buffer **inputs; /* to be held on their devices; the scheduler sorts them */
    size_t input_count;
};

void scheduler_init(struct scheduler *scheduler, struct pool *pool, int64_t wait_ms);

/* The device with the fewest calls, and then the most room. */
struct device *scheduler_least_loaded(struct scheduler *scheduler);

/* Makes room by dropping idle plans, spilling idle buffers and waiting for running calls. */
bool scheduler_reserve(struct scheduler *scheduler, struct claim *claim,
                       const struct request *request, struct error *err);
/* Returns the bytes that are still in the claim, and lets go of its inputs. */
void scheduler_release(struct scheduler *scheduler, struct claim *claim);
