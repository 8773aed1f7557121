#pragma once

#include "core/base/list.h"
#include "engine/base/request.h"

/* One of several calls that a transport has at hand. */
struct pending_call {
    struct request request;
    struct error *err;
    uint64_t kind; /* calls of the same kind may be able to run as one; 0 if it runs alone */
    struct value *reply;

    /* The batcher's. */
    const struct stack_key *key;
    struct link link;
    struct batch_caller *caller;
    int64_t started_us;
    bool answered;
};
