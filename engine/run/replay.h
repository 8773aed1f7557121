/* Hands a stretch of short tasks to the backend in one call, once the same launches have come often
 * enough to be worth recording. The caller holds the leases. */
#pragma once

#include "engine/run/execution.h"

enum { REPLAY_MAX_TASKS = 128, REPLAY_MAX_WORDS = 2048 };

/* Everything that the launches depend on. */
struct replay_key {
    size_t count;
    uint64_t words[REPLAY_MAX_WORDS];
};

struct stretch {
    const struct plan *plan;
    const struct task_bindings *bindings;
    const struct parameter *parameters;
    int first, count; /* tasks; the presets among them are no part of its launches */
};

/* Sets the count, which may be 0, and appends to the key. */
void replay_measure(struct stretch *stretch, struct replay_key *key);
/* A stream_filler for a stretch. */
bool replay_fill(void *stretch, struct backend_stream *stream, struct error *err);

/* Whether anything of the plan might be replayed. */
bool replay_suits(const struct plan *plan);
/* Enqueues the sequence if it has a recording, and otherwise leaves that to the caller. */
bool replay_try(const struct stretch *stretch, const struct sequence *sequence, bool *is_replayed,
                struct error *err);
