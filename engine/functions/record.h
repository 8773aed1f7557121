/* What the server notes about a function that a namespace keeps. It lasts as long as the function,
 * so one that has lost its name, and that a call or another function still uses, is still paid for.
 */
#pragma once

#include "engine/base/state.h"
#include "engine/program/function.h"

struct function_record {
    char id[RANDOM_ID_BYTES];      /* the same in every file that holds this version */
    struct signatures *signatures; /* only if it was put with `persist` */
    struct pool *pool;
    struct name_space *space;
    int64_t size_bytes;
    bool is_counted; /* in the quota and --function-memory, which get the bytes back at its end */
};

/* Gives a function that nobody else has yet its record, and charges it to --host-memory. `id` is
 * NULL for a new one. */
bool record_attach(struct function *function, struct pool *pool, struct name_space *space,
                   const char *id, bool persisted, struct error *err);

/* Adds to what the namespace pays in its quota and --function-memory, whatever their limits. Any
 * thread may call. */
void record_count_bytes(struct name_space *space, int64_t bytes);
