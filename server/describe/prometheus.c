/* No label holds a client's text, so none needs escaping. */
#include "server/describe/prometheus.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/device/fft_cache.h"
#include "engine/pipelines/pipelines.h"

struct writer {
    struct text *text;
    const char *family;
};

static void begin(struct writer *writer, const char *family, const char *type, const char *help)
{
    writer->family = family;
    text_printf(writer->text, "# HELP arrayd_%s %s\n# TYPE arrayd_%s %s\n", family, help, family,
                type);
}

__attribute__((format(printf, 3, 4))) static void sample(const struct writer *writer, int64_t value,
                                                         const char *labels_format, ...)
{
    char labels[256];
    va_list args;

    va_start(args, labels_format);
    vsnprintf(labels, sizeof labels, labels_format, args);
    va_end(args);
    text_printf(writer->text, "arrayd_%s{%s} %" PRId64 "\n", writer->family, labels, value);
}

static void write_gauge(struct writer *writer, const char *family, int64_t value, const char *help)
{
    begin(writer, family, "gauge", help);
    text_printf(writer->text, "arrayd_%s %" PRId64 "\n", family, value);
}

static void write_histogram(const struct writer *writer, const char *op,
                            const struct histogram *histogram)
{
    int64_t count = 0;

    for (int i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        char bound[16] = "+Inf";

        if (i < HISTOGRAM_BOUNDS)
            snprintf(bound, sizeof bound, "%g", (double)histogram_bounds_us[i] / 1e6);
        count += histogram->counts[i];
        text_printf(writer->text, "arrayd_%s_bucket{op=\"%s\",le=\"%s\"} %" PRId64 "\n",
                    writer->family, op, bound, count);
    }
    text_printf(writer->text, "arrayd_%s_sum{op=\"%s\"} %.6f\n", writer->family, op,
                (double)histogram->sum_us / 1e6);
    text_printf(writer->text, "arrayd_%s_count{op=\"%s\"} %" PRId64 "\n", writer->family, op,
                count);
}

/* An operation appears with its first call. */
static void write_calls(struct writer *writer, const struct metrics *metrics)
{
    const struct op_metrics *const end = metrics->ops + metrics->op_count + 1;

    begin(writer, "calls_total", "counter", "Calls that have ended, failed ones included.");
    for (const struct op_metrics *op = metrics->ops; op < end; op++)
        if (op->calls)
            sample(writer, op->calls, "op=\"%s\"", op->name);
    begin(writer, "errors_total", "counter", "Calls that failed or were refused.");
    for (const struct op_metrics *op = metrics->ops; op < end; op++)
        for (int code = 0; code < ERROR_CODE_COUNT; code++)
            if (op->errors[code])
                sample(writer, op->errors[code], "op=\"%s\",code=\"%s\"", op->name,
                       error_code_name((enum error_code)code));
    begin(writer, "queue_seconds", "histogram", "How long calls waited for memory and a device.");
    for (const struct op_metrics *op = metrics->ops; op < end; op++)
        if (op->calls)
            write_histogram(writer, op->name, &op->queue);
    begin(writer, "run_seconds", "histogram", "How long calls ran.");
    for (const struct op_metrics *op = metrics->ops; op < end; op++)
        if (op->calls)
            write_histogram(writer, op->name, &op->run);
}

static void write_by_transport(const struct writer *writer, const _Atomic int64_t *values)
{
    sample(writer, values[TRANSPORT_HTTP], "transport=\"http\"");
    sample(writer, values[TRANSPORT_ZMQ], "transport=\"zmq\"");
}

static void write_traffic(struct writer *writer, const struct metrics *metrics)
{
    begin(writer, "received_bytes_total", "counter", "Bytes of request bodies and frames.");
    write_by_transport(writer, metrics->received_bytes);
    begin(writer, "sent_bytes_total", "counter", "Bytes of reply bodies and frames.");
    write_by_transport(writer, metrics->sent_bytes);
    begin(writer, "connections", "gauge", "HTTP connections, and ZeroMQ peers that have calls.");
    write_by_transport(writer, metrics->connections);
}

static void write_memory(struct writer *writer, struct pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    const size_t host_bytes = pool->host_used_bytes;
    pthread_mutex_unlock(&pool->mutex);

    begin(writer, "memory_bytes", "gauge", "Memory that is charged to a budget.");
    sample(writer, (int64_t)host_bytes, "device=\"host\",kind=\"all\"");
    for (int i = 0; i < pool->device_count; i++) {
        const struct ledger ledger = device_ledger(&pool->devices[i]);

        sample(writer, (int64_t)ledger.array_bytes, "device=\"%d\",kind=\"arrays\"", i);
        sample(writer, (int64_t)ledger.plan_bytes, "device=\"%d\",kind=\"plans\"", i);
        sample(writer, (int64_t)ledger.reserved_bytes, "device=\"%d\",kind=\"reserved\"", i);
        sample(writer, (int64_t)ledger.region_bytes, "device=\"%d\",kind=\"regions\"", i);
    }
    begin(writer, "memory_budget_bytes", "gauge", "The budgets.");
    sample(writer, (int64_t)pool->host_budget_bytes, "device=\"host\"");
    for (int i = 0; i < pool->device_count; i++)
        sample(writer, (int64_t)device_ledger(&pool->devices[i]).budget_bytes, "device=\"%d\"", i);
    begin(writer, "spills_total", "counter", "Arrays that moved to main memory to make room.");
    for (int i = 0; i < pool->device_count; i++)
        sample(writer, pool->devices[i].spills, "device=\"%d\"", i);
    begin(writer, "spilled_bytes_total", "counter", "The size of those arrays.");
    for (int i = 0; i < pool->device_count; i++)
        sample(writer, pool->devices[i].spilled_bytes, "device=\"%d\"", i);
}

static void skip_plan(const struct fft_cache_entry *slot, void *context)
{
    (void)slot;
    (void)context;
}

static void write_plans(struct writer *writer, struct pool *pool)
{
    begin(writer, "plan_lookups_total", "counter", "Look-ups in the cache of FFT plans.");
    for (int i = 0; i < pool->device_count; i++) {
        const struct fft_cache cache = fft_cache_visit(&pool->devices[i], skip_plan, NULL);

        sample(writer, cache.hits, "device=\"%d\",result=\"hit\"", i);
        sample(writer, cache.misses, "device=\"%d\",result=\"miss\"", i);
    }
}

static void write_pipelines(struct writer *writer, struct pipelines *pipelines)
{
    const struct pipeline_census census = pipelines_census(pipelines);

    begin(writer, "pipelines", "gauge", "Open pipelines.");
    for (int i = 0; i < PIPELINE_STATES; i++)
        sample(writer, census.in_state[i], "state=\"%s\"", pipeline_state_names[i]);
    begin(writer, "pipeline_blocks_total", "counter", "Blocks that pipelines have run.");
    sample(writer, census.totals[PIPELINE_BLOCKS], "result=\"done\"");
    sample(writer, census.totals[PIPELINE_FAILED_BLOCKS], "result=\"failed\"");
    begin(writer, "pipeline_bytes_total", "counter", "Bytes of pipelines' frames.");
    sample(writer, census.totals[PIPELINE_RECEIVED_BYTES], "direction=\"received\"");
    sample(writer, census.totals[PIPELINE_SENT_BYTES], "direction=\"sent\"");
    begin(writer, "pipeline_events_total", "counter", "Sinks that stalled, and peers that left.");
    sample(writer, census.totals[PIPELINE_STALLS], "event=\"stall\"");
    sample(writer, census.totals[PIPELINE_DISCONNECTS], "event=\"disconnect\"");
}

bool prometheus_write(struct text *text, struct service *service, struct error *err)
{
    struct writer writer = {text};

    write_calls(&writer, &service->metrics);
    write_traffic(&writer, &service->metrics);
    write_memory(&writer, service->pool);
    write_plans(&writer, service->pool);
    write_pipelines(&writer, service->engine->pipelines);
    write_gauge(&writer, "queued_calls", engine_shared_limits(service->engine)->used[LIMIT_CALLS],
                "Calls that wait or run.");
    write_gauge(&writer, "watchers", engine_shared_limits(service->engine)->used[LIMIT_WATCHERS],
                "Calls that wait for a name to change.");
    write_gauge(&writer, "jobs", engine_unfinished_jobs(service->engine),
                "Asynchronous jobs that wait or run.");
    write_gauge(&writer, "ready", service_is_ready(service, &(struct error){0}),
                "1 while the server takes calls.");
    return !text->failed || error_no_memory(err);
}
