/* The load generator's parts. Any failure, a wrong reply included, ends the program with a message.
 */
#pragma once

#include <stdbool.h>

#include "core/base/util.h"

struct settings {
    const char *address;
    long clients, points, rows, window, size_bytes, rounds, warm_ms, measure_ms;
};

/* Each prints one line of JSON. */
void measure_http_calls(const struct settings *settings);
void measure_zmq_calls(const struct settings *settings);
void measure_zmq_echo(const struct settings *settings);
void measure_transfers(const struct settings *settings);
void measure_raw_tcp(const struct settings *settings);
void measure_pipelines(const struct settings *settings);
void measure_raw_push(const struct settings *settings);

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Zeroed. */
void *allocate(size_t size_bytes);
/* Calls work(context, index) on `count` threads, and waits for them. */
void run_threads(long count, void (*work)(void *context, long index), void *context);
/* Sorts the samples, of which there is at least one. */
double quantile(double *samples, size_t count, double fraction);
double now_s(void);
