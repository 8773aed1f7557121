#include "server/self_test.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "server/wire/json_read.h"

#define MOST_BYTES (256 * MIB)
#define MOST_CPU_BYTES (4 * MIB)

enum { TEXT_BYTES = 2048, JSON_DEPTH = 8 };

/* One check. After a call of it has failed, the later ones do nothing. */
struct trial {
    struct engine *engine;
    int device_count;
    size_t size_bytes; /* of an array that every device has room for many of */
    int failures;
    bool failed;
    struct error err;
    double seconds; /* of the latest call */
    double error;   /* the largest that has been found */
};

static bool read_number(const struct value *result, double *number, struct error *err)
{
    const struct value_array *array = result->array;

    if (array->buffer)
        return buffer_read(array->buffer, 0, number, sizeof *number, err);
    memcpy(number, array->bytes, sizeof *number);
    return true;
}

/* A result that comes back is a float64, which says how wrong something is. */
__attribute__((format(printf, 3, 4))) static void call(struct trial *trial, const char *op,
                                                       const char *format, ...)
{
    struct arena arena = {0};
    struct request request = {&arena, op, .caller = engine_default_caller(trial->engine)};
    char text[TEXT_BYTES];
    va_list arguments;
    double error = 0;

    if (trial->failed)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    request.args = json_read(&arena, text, strlen(text), JSON_DEPTH, NULL, &trial->err);
    const int64_t started_us = monotonic_us();
    const struct value *reply =
        request.args ? engine_call(trial->engine, &request, &trial->err) : NULL;
    const struct value *result = value_find(reply, "result");
    trial->seconds = (double)MAX(monotonic_us() - started_us, 1) / 1e6;
    trial->failed =
        !result || (result->kind == VALUE_ARRAY && !read_number(result, &error, &trial->err));
    trial->error = fmax(trial->error, isnan(error) ? INFINITY : error);
    arena_clear(&arena);
}

/* The first call compiles and connects. Returns the seconds of the second. */
static double time_call(struct trial *trial, const char *op, const char *args)
{
    call(trial, op, "%s", args);
    call(trial, op, "%s", args);
    return trial->seconds;
}

static void compare(struct trial *trial, const char *name, const char *expected, int device)
{
    call(trial, "eval",
         "{\"formula\": \"astype(max(abs(%s - (%s))) / max(abs(%s)), \\\"float64\\\")\", "
         "\"device\": %d}",
         name, expected, expected, device);
}

static void report(struct trial *trial, const char *name, double rate, const char *unit,
                   double tolerance)
{
    if (trial->failed)
        printf("FAILED  %-28s %s\n", name, trial->err.message);
    else if (trial->error > tolerance)
        printf("FAILED  %-28s the result is wrong by %.3g of its largest value\n", name,
               trial->error);
    else
        printf("ok      %-28s %9.2f %s\n", name, rate / 1e9, unit);
    fflush(stdout);
    trial->failures += trial->failed || trial->error > tolerance;
    trial->failed = false;
    trial->error = 0;
    call(trial, "delete", "{\"names\": [\"x\", \"y\", \"whole\", \"k\"]}");
}

static void check_copy(struct trial *trial, int from, int to)
{
    const size_t count = trial->size_bytes / sizeof(float);
    char text[TEXT_BYTES];

    call(trial, "random",
         "{\"shape\": [%zu], \"distribution\": \"normal\", \"dtype\": \"float32\", \"seed\": 1, "
         "\"device\": %d, \"out\": \"x\"}",
         count, from);
    snprintf(text, sizeof text, "{\"x\": \"x\", \"device\": %d, \"out\": \"y\"}", to);
    const double seconds = time_call(trial, "copy", text);
    snprintf(text, sizeof text,
             "random(\\\"normal\\\", shape=[%zu], dtype=\\\"float32\\\", seed=1)", count);
    compare(trial, "y", text, to);
    snprintf(text, sizeof text, "copy from %d to %d", from, to);
    report(trial, text, (double)trial->size_bytes / seconds, "GB/s", 0);
}

/* Rank r sends x * k[r]. In what it should get, `whole` is x, or its row r where the ranks split
 * that. */
static const struct collective_check {
    const char *op, *expected;
    bool splits, to_root;
} collective_checks[] = {
    {"all_reduce", "whole * sum(k)"},
    {"reduce", "whole * sum(k)", .to_root = true},
    {"reduce_scatter", "whole * sum(k)", .splits = true},
    {"broadcast", "whole"},
    {"scatter", "whole", .splits = true},
    {"all_gather", "whole * reshape(k, [-1, 1, 1])"},
    {"gather", "whole * reshape(k, [-1, 1, 1])", .to_root = true},
    {"all_to_all", "whole * reshape(k, [-1, 1])", .splits = true},
};

/* "x0", "x1", … */
static void list_names(char *list, size_t size_bytes, char letter, int count)
{
    for (int i = 0; i < count; i++)
        snprintf(list + strlen(list), size_bytes - strlen(list), "%s\"%c%d\"", i ? ", " : "",
                 letter, i);
}

static void check_collective(struct trial *trial, const struct collective_check *check)
{
    const int count = trial->device_count;
    const size_t length = MAX(trial->size_bytes / sizeof(int32_t) / (size_t)(count * count), 1);
    char text[TEXT_BYTES], inputs[TEXT_BYTES / 4] = "", results[TEXT_BYTES / 4] = "";

    call(trial, "run",
         "{\"steps\": [\"k = arange(1, %d, dtype=\\\"int32\\\")\", \"x = reshape(arange(%zu, "
         "dtype=\\\"int32\\\") %% 9973 + 1, [%d, -1])\"]}",
         count + 1, length * (size_t)count, count);
    for (int i = 0; i < count; i++)
        call(trial, "multiply", "{\"a\": \"x\", \"b\": %d, \"device\": %d, \"out\": \"x%d\"}",
             i + 1, i, i);
    list_names(inputs, sizeof inputs, 'x', count);
    list_names(results, sizeof results, 'y', count);
    snprintf(text, sizeof text, "{\"x\": [%s], \"out\": [%s]}", inputs, results);
    const double seconds = time_call(trial, check->op, text);
    for (int i = 0; i < (check->to_root ? 1 : count); i++) {
        call(trial, "eval",
             check->splits ? "{\"formula\": \"x[%d]\", \"out\": \"whole\"}"
                           : "{\"formula\": \"x\", \"device\": %d, \"out\": \"whole\"}",
             i);
        snprintf(text, sizeof text, "y%d", i);
        compare(trial, text, check->expected, i);
    }
    call(trial, "delete", "{\"names\": [%s, %s]}", inputs, results);
    report(trial, check->op, (double)(length * (size_t)count * sizeof(int32_t)) / seconds,
           "GB/s of one rank's input", 0);
}

static void check_fft(struct trial *trial)
{
    const int n = 1 << (int)(log2((double)trial->size_bytes / 8) / 3);
    const double points = (double)n * n * n;
    char name[64];

    call(trial, "run",
         "{\"steps\": [\"whole = astype(random(shape=[%d, %d, %d], distribution=\\\"normal\\\", "
         "seed=2), \\\"complex64\\\")\"]}",
         n, n, n);
    call(trial, "put", "{\"x\": \"whole\", \"shard\": {\"axis\": 0}, \"out\": \"x\"}");
    const double seconds = time_call(trial, "fftn", "{\"x\": \"x\", \"out\": \"y\"}");
    compare(trial, "y", "fftn(whole)", 0);
    snprintf(name, sizeof name, "sharded fftn of %d^3", n);
    report(trial, name, 5 * points * log2(points) / seconds, "GFLOP/s", 1e-5);
}

static void check_cholesky(struct trial *trial)
{
    const int n = (int)sqrt((double)trial->size_bytes / 8);
    char name[64];

    call(trial, "run",
         "{\"steps\": [\"$r = random(\\\"uniform\\\", shape=[%d, %d], dtype=\\\"float64\\\", "
         "seed=3)\", \"whole = "
         "$r + transpose($r) + eye(%d) * %d\"]}",
         n, n, n, 2 * n);
    call(trial, "put", "{\"x\": \"whole\", \"shard\": {\"axis\": 0}, \"out\": \"x\"}");
    const double seconds = time_call(trial, "cholesky", "{\"x\": \"x\", \"out\": \"y\"}");
    compare(trial, "y", "cholesky(whole)", 0);
    snprintf(name, sizeof name, "sharded cholesky of %d^2", n);
    report(trial, name, (double)n * n * n / 3 / seconds, "GFLOP/s", 1e-12);
}

bool self_test_run(struct engine *engine, struct error *err)
{
    const struct pool *pool = engine->pool;
    struct trial trial = {engine, pool->device_count,
                          strcmp(pool->backend->name, "cpu") == 0 ? MOST_CPU_BYTES : MOST_BYTES};

    for (int i = 0; i < pool->device_count; i++)
        trial.size_bytes =
            MAX(MIN(trial.size_bytes, pool->devices[i].ledger.budget_bytes / 16), KIB);
    for (int from = 0; from < pool->device_count; from++)
        for (int to = 0; to < pool->device_count; to++)
            if (from != to || pool->device_count == 1)
                check_copy(&trial, from, to);
    for (size_t i = 0; i < COUNT_OF(collective_checks); i++)
        check_collective(&trial, &collective_checks[i]);
    check_fft(&trial);
    check_cholesky(&trial);
    return trial.failures == 0 ||
           error_set(err, ERROR_INTERNAL, NULL, "%d checks have failed", trial.failures);
}
