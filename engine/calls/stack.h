/* Small calls that differ only in their data, run as one call on a stack of their inputs. The
 * operation's table says whether it may be, and its graph how. Any thread may call. */
#pragma once

#include "engine/base/state.h"
#include "engine/calls/pending.h"

enum { STACK_MAX_CALLS = 256 };

/* A bound call, in its request's arena. */
struct stack_key {
    uint64_t hash;
    int capacity; /* how many such calls a stack can hold */
    const struct op *op;
    const void *args;
    uint64_t given;
    struct device *device; /* or NULL for any */
    const struct value_array *x;
};

/* NULL for a call that must run alone. */
const struct stack_key *stack_key_of(struct engine *engine, const struct request *request);
bool stack_matches(const struct stack_key *a, const struct stack_key *b);

/* Gives each call its reply, in its own arena, unless that fails. The first is this thread's. */
void stack_run(struct engine *engine, struct pending_call *const *calls, int count);
