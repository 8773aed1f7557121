#include "server/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/files/file_copy.h"
#include "server/base/quantity.h"

/* Each comment gives the C type of the member that receives the value. */
enum flag_kind {
    FLAG_ACTION, /* bool; not read from the environment, where ARRAYD_VERSION may mean anything */
    FLAG_SWITCH, /* bool */
    FLAG_TEXT,   /* const char * */
    FLAG_COUNT,  /* int64_t */
    FLAG_SIZE,   /* int64_t, in bytes */
    FLAG_TIME,   /* int64_t, in milliseconds */
    FLAG_AMOUNT, /* struct amount */
};

struct flag {
    const char *name;
    enum flag_kind kind;
    size_t offset;
    const char *fallback, *doc;
    int64_t min, max; /* a max of 0 is none */
};

#define AT(member) offsetof(struct options, member)

static const struct flag flags[] = {
    {"http", FLAG_TEXT, AT(http.address), "127.0.0.1:7070",
     "HTTP address; port 0 picks a free one"},
    {"zmq", FLAG_TEXT, AT(zmq), "tcp://127.0.0.1:7071", "ZeroMQ endpoint; port * picks a free one"},
    {"no-auth", FLAG_SWITCH, AT(no_auth), NULL, "let anyone who can reach a listener use it"},
    {"tokens", FLAG_TEXT, AT(tokens), NULL, "file of lines TOKEN NAMESPACE ROLE [QUOTA]"},
    {"allow-origin", FLAG_TEXT, AT(limits.origins), NULL,
     "origins of the web pages that may call, with commas between"},
    {"tls-cert", FLAG_TEXT, AT(http.certificate_path), NULL, "PEM file of the HTTPS certificate"},
    {"tls-key", FLAG_TEXT, AT(http.key_path), NULL, "PEM file of its key"},
    {"curve-key", FLAG_TEXT, AT(curve_key), NULL, "file of the secret key that encrypts ZeroMQ"},
    {"log-level", FLAG_TEXT, AT(log_level), "info", "debug, info, warning or error"},
    {"drain-timeout", FLAG_TIME, AT(limits.drain_ms), "25s",
     "how long calls and jobs may go on after SIGTERM", 0, INT32_MAX},
    {"devices", FLAG_TEXT, AT(devices), "auto", "auto, cuda, cpu, or a list: cuda:0,cuda:1"},
    {"device-memory", FLAG_AMOUNT, AT(pool.device_memory), "90%",
     "budget of each device; a share is of its free memory", 1},
    {"host-memory", FLAG_AMOUNT, AT(pool.host_memory), "60%",
     "budget of main memory; a share is of RAM or the cgroup's limit", 1},
    {"plan-cache-size", FLAG_COUNT, AT(pool.plan_count), "256",
     "FFT plans kept on each device; -1 is unlimited", -1},
    {"plan-cache-memory", FLAG_AMOUNT, AT(pool.plan_memory), "10%",
     "their memory; a share is of the device's budget; -1 is unlimited", -1},
    {"memory-wait", FLAG_TIME, AT(engine.memory_wait_ms), "5min",
     "how long a call waits for memory"},
    {"group-wait", FLAG_TIME, AT(engine.group_wait_ms), "60s",
     "how long a call waits for the other ranks of a group"},
    {"max-groups", FLAG_COUNT, AT(engine.max_groups), "64", "groups that a namespace is in", 1},
    {"max-arrays", FLAG_COUNT, AT(engine.max_arrays), "1000000", "resident arrays", 1},
    {"max-steps", FLAG_COUNT, AT(engine.max_steps), "10000", "steps in a program", 1},
    {"max-loop-times", FLAG_COUNT, AT(engine.max_loop_times), "100000000", "passes of one loop", 1},
    {"max-functions", FLAG_COUNT, AT(engine.max_functions), "10000", "functions that have a name",
     1, 1 << 20},
    {"function-memory", FLAG_AMOUNT, AT(engine.function_memory), "10%",
     "functions, and the versions that they use; a share is of --host-memory", 1},
    {"max-uploads", FLAG_COUNT, AT(engine.max_uploads), "1024", "open uploads in pieces", 1},
    {"max-upload-ranges", FLAG_COUNT, AT(engine.max_upload_ranges), "4096",
     "separate ranges written in one of them", 1},
    {"upload-idle", FLAG_TIME, AT(engine.upload_idle_ms), "1h",
     "idleness after which one of them is dropped", 1, INT64_C(1) << 40},
    {"exchange-dir", FLAG_TEXT, AT(engine.exchange_dir), NULL,
     "the directory of read_file and write_file"},
    {"file-threads", FLAG_COUNT, AT(engine.file_threads), "16",
     "threads that read and write those files", 1, FILE_COPY_MAX_THREADS},
    {"data-dir", FLAG_TEXT, AT(engine.data_dir), NULL,
     "the directory of persisted arrays and functions"},
    {"call-timeout", FLAG_TIME, AT(engine.call_timeout_ms), "1h",
     "deadline of a call without async or timeout_ms", 1},
    {"max-jobs", FLAG_COUNT, AT(engine.max_jobs), "16384", "unfinished jobs", 1},
    {"job-workers", FLAG_COUNT, AT(engine.job_workers), "16", "jobs that run at once", 1, 4096},
    {"jobs-kept", FLAG_COUNT, AT(engine.jobs_kept), "10000", "finished jobs that are kept"},
    {"job-retention", FLAG_TIME, AT(engine.job_retention_ms), "24h", "and for how long", 0,
     INT64_C(1) << 40},
    {"job-memory", FLAG_AMOUNT, AT(engine.job_memory), "25%",
     "jobs' arguments and results, where namespaces compete; a share is of --host-memory", 1},
    {"max-timed-calls", FLAG_COUNT, AT(engine.max_timed_calls), "4096",
     "running calls with timeout_ms, which each have a thread", 1},
    {"transit-memory", FLAG_AMOUNT, AT(engine.transit_memory), "50%",
     "requests and unread replies beyond a quota; a share is of --host-memory", 1},
    {"compiled-memory", FLAG_SIZE, AT(engine.compiled_bytes), "128MiB",
     "compiled calls that are kept for reuse"},
    {"max-queued", FLAG_COUNT, AT(engine.max_queued), "16384", "calls waiting or running", 1},
    {"max-watchers", FLAG_COUNT, AT(engine.max_watchers), "1024",
     "calls of get and info that wait for a change", 1},
    {"max-json-size", FLAG_SIZE, AT(limits.json_bytes), "256MiB", "JSON in a request", 1,
     INT32_MAX},
    {"max-json-depth", FLAG_COUNT, AT(limits.json_depth), "64", "nesting of that JSON", 1, 512},
    {"max-json-elements", FLAG_COUNT, AT(limits.json_elements), "16777216",
     "array elements in a JSON reply", 0, INT64_C(1) << 40},
    {"max-npy-header", FLAG_SIZE, AT(limits.npy_header_bytes), "64KiB", "header of a .npy file", 1},
    {"max-parts", FLAG_COUNT, AT(limits.parts), "4096", "binary parts or form fields in a request",
     1, 1 << 16},
    {"max-members", FLAG_COUNT, AT(engine.max_members), "4096",
     "arrays in a .npz or safetensors file", 1, 1 << 16},
    {"max-member-index", FLAG_SIZE, AT(engine.member_index_bytes), "4MiB",
     "its list of them: a zip directory, or a safetensors header", 1, INT32_MAX},
    {"max-connections", FLAG_COUNT, AT(limits.connections), "4096", "HTTP connections", 1, 1 << 20},
    {"stall-timeout", FLAG_TIME, AT(limits.stall_ms), "2min",
     "silence after which an HTTP connection is closed", 1000, INT32_MAX},
    {"busy-poll", FLAG_TIME, AT(limits.busy_poll_ms), "2ms",
     "how long to stay awake for a client's next call; 0 is never", 0, 100},
    {"max-frame-size", FLAG_SIZE, AT(limits.frame_bytes), "1GiB", "one ZeroMQ frame", 1},
    {"window-calls", FLAG_COUNT, AT(limits.window_calls), "4096",
     "unanswered calls of one ZeroMQ peer", 1},
    {"window-size", FLAG_SIZE, AT(limits.window_bytes), "4GiB",
     "their size, and that of its unread replies", 1},
    {"chains-kept", FLAG_COUNT, AT(engine.chains_kept), "65536",
     "failed ZeroMQ chains that are remembered", 1},
    {"zmq-workers", FLAG_COUNT, AT(limits.workers), "8", "threads that run ZeroMQ calls", 1, 1024},
    {"pipeline-endpoints", FLAG_TEXT, AT(engine.pipeline_endpoints), NULL,
     "ZeroMQ endpoints that pipelines may use, with commas between"},
    {"max-pipelines", FLAG_COUNT, AT(engine.max_pipelines), "16", "open pipelines", 1, 4096},
    {"share-gpu-memory", FLAG_SWITCH, AT(engine.shares_gpu_memory), NULL,
     "let processes on the same GPU exchange arrays through CUDA IPC"},
    {"max-regions", FLAG_COUNT, AT(engine.max_regions), "256", "regions of memory that they map", 1,
     1 << 14},
    {"region-memory", FLAG_AMOUNT, AT(engine.region_memory), "25%",
     "their memory on each device; a share is of its budget", 1},
    {"neighbour-grace", FLAG_TIME, AT(engine.neighbour_grace_ms), "2s",
     "how long regions outlast their process's connection", 0, INT32_MAX},
    {"self-test", FLAG_ACTION, AT(self_test), NULL,
     "check and time copies, collectives and sharded work on --devices"},
    {"print-openapi", FLAG_ACTION, AT(print_openapi), NULL, "print the OpenAPI document"},
    {"print-reference", FLAG_ACTION, AT(print_reference), NULL, "print the operation reference"},
    {"print-curve-key", FLAG_ACTION, AT(print_curve_key), NULL, "print a new key for --curve-key"},
    {"help", FLAG_ACTION, AT(help), NULL, "print this page"},
    {"version", FLAG_ACTION, AT(version), NULL, "print the version"},
};

static const struct {
    const char *placeholder, *expected;
    const struct unit *units;
} kinds[] = {
    [FLAG_ACTION] = {"", "no value"},
    [FLAG_SWITCH] = {"", "true or false"},
    [FLAG_TEXT] = {"TEXT"},
    [FLAG_COUNT] = {"N", "a whole number", count_units},
    [FLAG_SIZE] = {"SIZE", "a size such as 64KiB or 2G", size_units},
    [FLAG_TIME] = {"TIME", "a time such as 250ms, 30s or 5min", time_units},
    [FLAG_AMOUNT] = {"SIZE", "a size such as 8GiB, or a share up to 100%", size_units},
};

static bool refuse_value(const struct flag *flag, const char *text, struct error *err)
{
    return error_invalid(err, NULL, "--%s takes %s, not \"%s\"", flag->name,
                         kinds[flag->kind].expected, text);
}

static bool read_integer(const struct flag *flag, const char *text, int64_t *integer,
                         struct error *err)
{
    const char *unit = flag->kind == FLAG_TIME ? " ms" : "";
    double quantity;

    if (!quantity_read(text, kinds[flag->kind].units, &quantity))
        return refuse_value(flag, text, err);
    *integer = (int64_t)quantity;
    if (flag->kind == FLAG_COUNT && (double)*integer != quantity)
        return refuse_value(flag, text, err);
    if (*integer < flag->min)
        return error_invalid(err, NULL, "--%s must be at least %" PRId64 "%s, not %s", flag->name,
                             flag->min, unit, text);
    if (flag->max && *integer > flag->max)
        return error_invalid(err, NULL, "--%s must be at most %" PRId64 "%s, not %s", flag->name,
                             flag->max, unit, text);
    return true;
}

static bool read_amount(const struct flag *flag, const char *text, struct amount *amount,
                        struct error *err)
{
    double share;
    int64_t size_bytes;

    if (quantity_read(text, share_units, &share)) {
        *amount = (struct amount){.share = share};
        return (share <= 1 && (flag->min > 0 ? share > 0 : share >= 0)) ||
               refuse_value(flag, text, err);
    }
    if (!read_integer(flag, text, &size_bytes, err))
        return false;
    *amount = (struct amount){.bytes = (size_t)size_bytes};
    return true;
}

static bool read_switch(const struct flag *flag, const char *text, bool *on, struct error *err)
{
    *on = strcmp(text, "1") == 0 || strcasecmp(text, "true") == 0;
    return *on || strcmp(text, "0") == 0 || strcasecmp(text, "false") == 0 ||
           refuse_value(flag, text, err);
}

static bool set_flag(struct options *options, const struct flag *flag, const char *text,
                     struct error *err)
{
    void *member = (char *)options + flag->offset;

    switch (flag->kind) {
    case FLAG_ACTION:
    case FLAG_SWITCH:
        return read_switch(flag, text, member, err);
    case FLAG_TEXT:
        *(const char **)member = text;
        break;
    case FLAG_COUNT:
    case FLAG_SIZE:
    case FLAG_TIME:
        return read_integer(flag, text, member, err);
    case FLAG_AMOUNT:
        return read_amount(flag, text, member, err);
    }
    return true;
}

static bool set_from_environment(struct options *options, const struct flag *flag,
                                 struct error *err)
{
    char variable[64];

    snprintf(variable, sizeof variable, "ARRAYD_%s", flag->name);
    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    const char *text = flag->kind == FLAG_ACTION ? NULL : getenv(variable);
    if (!text || !*text)
        return !flag->fallback || set_flag(options, flag, flag->fallback, err);
    if (set_flag(options, flag, text, err))
        return true;
    error_prefix(err, "%s: ", variable);
    return false;
}

/* Matches "--name" and "--name=value". */
static const struct flag *find_flag(const char *argument)
{
    if (strncmp(argument, "--", 2) != 0)
        return NULL;
    const size_t length = strcspn(argument + 2, "=");
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (strlen(flags[i].name) == length && memcmp(flags[i].name, argument + 2, length) == 0)
            return &flags[i];
    return NULL;
}

bool options_parse(struct options *options, int argc, char *const *argv, struct error *err)
{
    const char *given[COUNT_OF(flags)] = {0};

    for (int i = 1; i < argc; i++) {
        const struct flag *flag = find_flag(strcmp(argv[i], "-h") == 0 ? "--help" : argv[i]);
        const char *equals = strchr(argv[i], '=');

        if (!flag)
            return error_invalid(err, NULL, "there is no flag %s; --help lists them", argv[i]);
        if (equals)
            given[flag - flags] = equals + 1;
        else if (flag->kind == FLAG_ACTION || flag->kind == FLAG_SWITCH)
            given[flag - flags] = "true";
        else if (i + 1 < argc)
            given[flag - flags] = argv[++i];
        else
            return error_invalid(err, NULL, "--%s needs a value, such as %s", flag->name,
                                 flag->fallback ? flag->fallback : "a path");
    }
    *options = (struct options){0};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (given[i] ? !set_flag(options, &flags[i], given[i], err)
                     : !set_from_environment(options, &flags[i], err))
            return false;
    return true;
}

void options_print_help(FILE *file)
{
    fputs("Usage: arrayd [FLAG]...\n"
          "Serves FFTs, factorizations and reductions on a pool of GPUs, over HTTP and ZeroMQ.\n\n",
          file);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const struct flag *flag = &flags[i];

        fprintf(file, "  --%s %-*s%s", flag->name, 24 - (int)strlen(flag->name),
                kinds[flag->kind].placeholder, flag->doc);
        if (flag->fallback)
            fprintf(file, " [%s]", flag->fallback);
        fputc('\n', file);
    }
    fputs("\nDefaults are in brackets. Each setting can also come from the environment:\n"
          "ARRAYD_DEVICE_MEMORY=8GiB is --device-memory 8GiB, and ARRAYD_NO_AUTH=1 is --no-auth.\n",
          file);
}
