/* The counters behind /metrics. Counting takes no lock, and any thread may call. */
#pragma once

#include "core/base/text.h"
#include "engine/engine.h"

enum transport { TRANSPORT_HTTP, TRANSPORT_ZMQ, TRANSPORT_COUNT };
enum { HISTOGRAM_BOUNDS = 14 };

extern const int64_t histogram_bounds_us[HISTOGRAM_BOUNDS];

struct histogram {
    _Atomic int64_t counts[HISTOGRAM_BOUNDS + 1]; /* not cumulative; the last has no bound */
    _Atomic int64_t sum_us;
};

struct op_metrics {
    const char *name;
    _Atomic int64_t calls, errors[ERROR_CODE_COUNT];
    struct histogram queue, run;
};

struct metrics {
    struct op_metrics *ops; /* sorted by name, and then one for every other name */
    size_t op_count;
    _Atomic int64_t received_bytes[TRANSPORT_COUNT], sent_bytes[TRANSPORT_COUNT];
    _Atomic int64_t connections[TRANSPORT_COUNT]; /* ZeroMQ shows only the peers that have calls */
};

/* `metrics` starts as all zeroes. */
bool metrics_init(struct metrics *metrics, struct error *err);
void metrics_destroy(struct metrics *metrics);

/* A name that the catalog lacks, or NULL, gives "unknown": a client cannot make up a label. */
struct op_metrics *metrics_of_op(struct metrics *metrics, const char *name);

void histogram_add(struct histogram *histogram, int64_t time_us);
