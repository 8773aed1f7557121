/* The frames of one ZeroMQ message. One thread at a time. */
#pragma once

#include <zmq.h>

#include "engine/base/transit.h"
#include "server/zmq/inbox.h"

/* All zeroes is empty. Adding a frame may move the others, and the bytes of short ones. */
struct frames {
    zmq_msg_t *items;
    int count, capacity;
};

/* Counts the reply data that libzmq reads in place on one peer's behalf. It may let go of that on
 * any thread, where no device may be called, so each loan comes back through `returns`. */
struct borrower {
    struct inbox *returns;
    atomic_size_t borrowed_bytes;
};

/* Takes a waiting message, if there is one. Sets `truncated` if it had to drop frames. */
bool frames_receive(struct frames *frames, void *socket, int max_count, bool *truncated);

bool frames_add_copy(struct frames *frames, const void *bytes, size_t size_bytes,
                     struct error *err);
/* The frame outlives the array's arena. A large one is a loan, and one that is in main memory
 * already is not copied. A loan takes its bytes over from `transit`. */
bool frames_add_array(struct frames *frames, const struct value_array *array, struct pool *pool,
                      struct borrower *borrower, struct transit *transit, struct error *err);

/* Ends a loan that has come back, and returns whose it was. */
struct borrower *frames_end_loan(struct link *returned);

/* Closes the frames from `count` on. */
void frames_truncate(struct frames *frames, int count);
void frames_clear(struct frames *frames);
