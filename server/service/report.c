#include "server/service/report.h"

#include <inttypes.h>
#include <string.h>

#include "server/base/log.h"

/* A watcher whose time is up has only found that nothing changed, and a hold has no other end. */
static bool is_routine(const char *op, const struct error *err)
{
    return !err || (err->code == ERROR_CANCELLED && strcmp(op, "neighbour_hold") == 0) ||
           (err->code == ERROR_TIMEOUT && (strcmp(op, "get") == 0 || strcmp(op, "info") == 0) &&
            strcmp(err->param, "timeout_ms") == 0);
}

static enum log_level level_of(const char *op, const struct error *err)
{
    if (is_routine(op, err))
        return LOG_DEBUG;
    if (err->code == ERROR_INTERNAL || err->code == ERROR_DEVICE_LOST)
        return LOG_ERROR;
    return error_http_status(err->code) >= 500 ? LOG_WARNING : LOG_INFO;
}

/* What a client sends for a name may be of any length. */
static bool is_name(const char *text)
{
    struct error ignored;

    return text && name_check(text, NULL, &ignored);
}

static void note(struct op_metrics *op, const struct call_record *record)
{
    const struct error *err = record->err;
    struct log_entry entry;

    if (err)
        op->errors[err->code]++;
    if (!log_wants(level_of(op->name, err)))
        return;
    log_begin(&entry, level_of(op->name, err), err ? err->message : "done");
    log_add_text(&entry, "request_id", record->request_id);
    log_add_text(&entry, "namespace", record->space);
    log_add_text(&entry, "op", op->name);
    log_add_text(&entry, "function", is_name(record->function) ? record->function : NULL);
    log_add_text(&entry, "code", err ? error_code_name(err->code) : NULL);
    if (record->run_us >= 0) {
        log_add_int(&entry, "queue_us", record->queue_us);
        log_add_int(&entry, "run_us", record->run_us);
    }
    log_end(&entry);
}

static void observe(void *metrics, const struct call_record *record)
{
    struct op_metrics *op = metrics_of_op(metrics, record->op);

    op->calls++;
    if (record->run_us >= 0) {
        histogram_add(&op->queue, record->queue_us);
        histogram_add(&op->run, record->run_us);
    }
    note(op, record);
}

static void notice(void *metrics, const char *message)
{
    (void)metrics;
    log_line(LOG_WARNING, "%s", message);
}

static void warmed(void *metrics, int64_t count)
{
    (void)metrics;
    log_line(LOG_INFO, "persisted functions are compiled again, for %" PRId64 " signatures", count);
}

struct engine_hooks report_hooks(struct service *service)
{
    return (struct engine_hooks){&service->metrics, observe, notice, warmed};
}

void report_failure(struct service *service, const struct traffic *traffic,
                    const struct request *request, bool was_called, const struct error *err)
{
    struct op_metrics *op = metrics_of_op(&service->metrics, request->op);

    op->calls += !was_called;
    note(op, &(struct call_record){request->op, traffic->name, request->id, err, -1, -1});
}
