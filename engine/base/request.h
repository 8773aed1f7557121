/* One call, and who makes it. */
#pragma once

#include "engine/base/share.h"
#include "engine/bind/value.h"

/* `read` may compute, `write` may also keep, and `admin` may also change plans and groups. */
enum role { ROLE_READ, ROLE_WRITE, ROLE_ADMIN };
/* NULL-terminated, in the order of the enum. */
extern const char *const role_names[];

enum { NAMESPACE_MAX_BYTES = 64 };

struct caller {
    struct name_space *space; /* its namespace */
    enum role role;
    int64_t quota_bytes; /* on what the namespace keeps; -1 for none */
    bool is_alone;       /* the server has no tokens, so all of --exchange-dir is the caller's */
};

/* A job's thread, about to publish, races with whoever gives the job up. The first to leave OPEN
 * wins. */
enum commitment { COMMITMENT_OPEN, COMMITMENT_MADE, COMMITMENT_REFUSED };

struct request {
    struct arena *arena; /* holds the reply, and whatever the reply refers to */
    const char *op;
    const struct value *args; /* an object, without the transport's own keys */
    struct caller caller;
    const char *id; /* optional; for call records */
    /* Optional. Polled while the call waits, from the calling thread: true cancels it. */
    bool (*is_abandoned)(void *context);
    void *context;
    int64_t deadline_us; /* on monotonic_us; 0 for none */
    /* Optional. A call that both keeps results and returns others passes an object of the latter
     * here before it keeps anything, for the transport to make sure that it can send them. */
    bool (*prepare_reply)(void *context, struct value *arrays, struct error *err);
    /* Optional. Told between tiles what share of a step is done, with the same context. */
    void (*on_progress)(void *context, double share);
    /* Optional. Functions that the call names, as they were when it was accepted. Their references
     * last as long as the reply. */
    struct function_use *functions;
    struct value *warnings; /* only a command has this list, which joins its reply */
    atomic_int *commitment; /* only a job has one */
};

/* Brings the deadline forward to `timeout_ms` from now, if that is sooner. */
void request_limit_time(struct request *request, int64_t timeout_ms);

/* Fails with `cancelled` once the request has been abandoned, or `timeout` after its deadline. */
bool request_is_wanted(const struct request *request, struct error *err);

/* The point after which a call can no longer be cancelled. */
bool request_commit(const struct request *request, struct error *err);

enum { RANDOM_ID_BYTES = 33 };
bool random_id(char id[RANDOM_ID_BYTES], struct error *err);
