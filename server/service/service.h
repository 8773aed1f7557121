/* What the transports share. Any thread may call. */
#pragma once

#include "server/auth/auth.h"
#include "server/service/busy_poll.h"
#include "server/service/metrics.h"

/* options.c gives each its flag and its default. */
struct service_limits {
    int64_t json_bytes, json_depth, json_elements, npy_header_bytes, parts;
    int64_t connections, stall_ms, drain_ms, busy_poll_ms;
    int64_t frame_bytes, window_calls, window_bytes, workers;
    const char *origins; /* may be NULL */
};

/* The server only ever moves down this list. */
enum phase {
    PHASE_SERVING,
    PHASE_DRAINING,   /* new calls are refused */
    PHASE_CANCELLING, /* the others are abandoned */
    PHASE_CLOSING,    /* and so are their replies */
};

struct service {
    struct pool *pool;
    struct engine *engine;
    struct service_limits limits;
    struct auth auth;
    struct metrics metrics;
    struct busy_poll busy_poll;
    _Atomic enum phase phase;
    _Atomic int64_t exchanges; /* HTTP requests whose replies have not left yet */
    _Atomic uint64_t last_request_id;
};

struct request_id {
    char text[17];
};

struct request_id service_next_request_id(struct service *service);

bool service_is_ready(const struct service *service, struct error *err);

/* Counts a call against --max-queued until service_dismiss. */
bool service_admit(struct service *service, struct traffic *traffic, const char *op,
                   struct error *err);
void service_dismiss(struct traffic *traffic);

/* Whether a JSON text of this size may be read. */
bool service_check_json_size(const struct service *service, size_t size_bytes, struct error *err);
