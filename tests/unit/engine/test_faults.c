/* Fails the Nth allocation or backend call of a request, for every N. Each must end in an error
 * that leaves the names and the ledger as they were. */
#include <stdlib.h>
#include <string.h>

#include "core/device/fft_cache.h"
#include "engine/base/state.h"
#include "engine/names/store.h"
#include "engine/program/plan_cache.h"
#include "server/options.h"
#include "server/wire/json_read.h"
#include "tests/unit/faults.h"
#include "tests/unit/unit.h"

enum { DEVICES = 2, MAX_DEPTH = 16 };

struct holdings {
    size_t device_bytes[DEVICES], host_bytes;
    int64_t kept_bytes, array_count, function_count, function_bytes, versions, calls;
};

static int open_engine(void **state)
{
    static char *const arguments[] = {"arrayd", "--device-memory", "8MiB", "--group-wait", "1s"};
    struct options options;
    struct error err;

    setenv("ARRAYD_CPU_STRICT", "1", true);
    if (!options_parse(&options, COUNT_OF(arguments), arguments, &err))
        return -1;
    options.pool.backend = faulty_backend();
    options.pool.device_count = DEVICES;
    struct pool *pool = pool_open(&options.pool, &err);
    *state = pool ? engine_open(pool, &options.engine, &err) : NULL;
    return *state ? 0 : -1;
}

static int close_engine(void **state)
{
    struct pool *pool = ((struct engine *)*state)->pool;

    engine_close(*state);
    pool_close(pool);
    return 0;
}

static bool add_version(struct stored *stored, void *versions)
{
    *(int64_t *)versions += stored->version;
    return true;
}

static struct holdings take_stock(struct engine *engine)
{
    struct holdings holdings = {.host_bytes = engine->pool->host_used_bytes,
                                .kept_bytes = engine->default_namespace->kept_bytes,
                                .array_count = engine->shared.used[LIMIT_ARRAYS],
                                .function_count = engine->shared.used[LIMIT_FUNCTIONS],
                                .function_bytes = engine->shared.used[LIMIT_FUNCTION_BYTES]};

    for (int i = 0; i < DEVICES; i++) {
        struct device *device = &engine->pool->devices[i];

        fft_cache_clear(device);
        holdings.device_bytes[i] = ledger_used(&device->ledger);
        holdings.calls += device->calls;
        for (int lane = 0; lane < LANE_COUNT; lane++)
            holdings.calls += device->lanes[lane].lease.holder != NULL;
    }
    store_visit(engine->default_namespace->store, "", add_version, &holdings.versions);
    return holdings;
}

struct outcome {
    bool struck, succeeded;
    struct error err;
};

/* A position of -1 injects nothing. */
static struct outcome call(struct engine *engine, const char *op, const char *json, const char *out,
                           int position)
{
    struct arena text = {0}, arena = {0};
    struct outcome outcome = {0};
    struct value *args = json_read(&text, json, strlen(json), MAX_DEPTH, NULL, &outcome.err);

    if (out && !value_find(args, "out"))
        value_set(args, "out", value_string(&text, out));
    const struct request request = {&arena, op, args, engine_default_caller(engine)};
    fault_arm(position);
    outcome.succeeded = args && engine_call(engine, &request, &outcome.err);
    outcome.struck = fault_disarm();
    arena_clear(&arena);
    arena_clear(&text);
    return outcome;
}

static void prepare(struct engine *engine, const char *op, const char *json)
{
    const struct outcome outcome = call(engine, op, json, NULL, -1);

    if (!outcome.succeeded)
        fail_msg("%s %s: %s", op, json, outcome.err.message);
}

/* Returns how the call ends without a fault. */
static struct outcome sweep_once(struct engine *engine, const char *op, const char *json,
                                 const char *out, bool compiles)
{
    const struct holdings before = take_stock(engine);

    for (int position = 0;; position++) {
        if (compiles)
            plan_cache_clear(engine->plans);
        const struct outcome outcome = call(engine, op, json, out, position);
        if (!outcome.struck)
            return outcome;
        const struct holdings after = take_stock(engine);
        if (outcome.succeeded || !outcome.err.message[0])
            fail_msg("%s %s gave no error for fault %d", op, json, position);
        if (memcmp(&before, &after, sizeof before) != 0)
            fail_msg("%s %s changed something in fault %d: %s", op, json, position,
                     outcome.err.message);
    }
}

/* A call that computes is swept while it compiles, and again with its plan in the cache. */
static struct outcome sweep(struct engine *engine, const char *op, const char *json,
                            const char *out)
{
    const struct outcome outcome = sweep_once(engine, op, json, out, true);

    if (engine->plans->used_bytes > 0)
        sweep_once(engine, op, json, out, false);
    return outcome;
}

static void test_every_example(void **state)
{
    struct engine *engine = *state;
    const struct op *op;
    int succeeded = 0;

    for (int i = 0; (op = engine_catalog()->in_order[i]); i++) {
        prepare(engine, "put", "{\"x\": [[1, 2], [3, 4]], \"out\": \"x\"}");
        succeeded += sweep(engine, op->name, op->example, NULL).succeeded;
        if (op->infer)
            sweep(engine, op->name, op->example, "x");
    }
    assert_true(succeeded > 150);
}

/* The paths that the examples are too small or too plain to reach. */
static void test_larger_calls(void **state)
{
    static const char *const calls[][2] = {
        {"copy", "{\"x\": \"a\", \"device\": 1}"},
        {"copy", "{\"x\": \"a\", \"device\": \"host\"}"},
        {"negative", "{\"x\": \"h\", \"out_device\": \"host\"}"},
        {"cholesky", "{\"x\": \"a\"}"},
        {"cholesky", "{\"x\": \"h\", \"max_device_memory\": 100000, \"devices\": [0, 1]}"},
        {"inv", "{\"x\": \"a\"}"},
        {"eigvalsh", "{\"x\": \"a\"}"},
        {"fft", "{\"x\": \"a\", \"devices\": [1, 0]}"},
        {"fft2", "{\"x\": \"a\", \"devices\": [0, 1]}"},
        {"var", "{\"x\": \"h\", \"max_device_memory\": 60000}"},
        {"fft2", "{\"x\": \"h\", \"max_device_memory\": 200000}"},
        {"compress", "{\"x\": \"h\", \"condition\": [1, 0, 1], \"axis\": 0}"},
        {"irfft2", "{\"x\": \"h\"}"},
        {"histogram", "{\"x\": \"a\", \"weights\": \"h\", \"out\": {\"counts\": \"y\"}}"},
        {"argsort", "{\"x\": \"h\", \"max_device_memory\": 400000}"},
        {"median", "{\"x\": \"a\"}"},
        {"all_reduce", "{\"x\": [\"a\", \"h\"], \"devices\": [0, 1], \"out\": [\"y\", \"z\"]}"},
    };
    struct engine *engine = *state;

    prepare(engine, "eye", "{\"n\": 136, \"device\": 0, \"out\": \"a\"}");
    prepare(engine, "copy", "{\"x\": \"a\", \"device\": \"host\", \"out\": \"h\"}");
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const struct outcome outcome = sweep(engine, calls[i][0], calls[i][1], "y");

        if (!outcome.succeeded)
            fail_msg("%s: %s", calls[i][0], outcome.err.message);
    }
}

static void test_loops_and_functions(void **state)
{
    static const char *const calls[][2] = {
        {"function_call", "{\"function\": \"f\", \"x\": \"a\"}"},
        {"function_call", "{\"function\": \"f\", \"x\": [1, 2], \"k\": 3, \"out\": \"y\"}"},
        {"function_plan", "{\"function\": \"f\", \"x\": {\"dtype\": \"int8\", \"shape\": [3]}}"},
        {"function_put", "{\"name\": \"g\", \"steps\": [\"y = f(a)\"], \"ttl\": 1000}"},
        {"function_get", "{\"name\": \"f\"}"},
        {"eval", "{\"formula\": \"f($z) + 1\", \"z\": [1, 2]}"},
        {"run", "{\"steps\": [\"$x = a\", \"$go = True\", {\"op\": \"loop\", \"times\": 9, "
                "\"while\": \"$go\", \"index\": \"$i\", \"steps\": [\"$x = f($x) + a[$i]\", "
                "\"$go = $i < 2\"]}, \"y = $x\"]}"},
        {"run", "{\"steps\": [\"$s = 0\", {\"op\": \"loop\", \"times\": 2, \"steps\": [{\"op\": "
                "\"loop\", \"times\": 3, \"steps\": [\"$s += sum(a)\"]}]}, \"y = $s\"]}"},
    };
    struct engine *engine = *state;

    prepare(engine, "eye", "{\"n\": 4, \"out\": \"a\"}");
    prepare(engine, "function_put",
            "{\"name\": \"f\", \"inputs\": [\"x\", \"k\"], \"defaults\": {\"k\": 2}, "
            "\"steps\": [\"$y = $x * $k + [1]\"], \"return\": [\"$y\"]}");
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const struct outcome outcome = sweep(engine, calls[i][0], calls[i][1], NULL);

        if (!outcome.succeeded)
            fail_msg("%s: %s", calls[i][0], outcome.err.message);
    }
}

static void test_sharded_calls(void **state)
{
    static const char *const calls[][2] = {
        {"put", "{\"x\": \"s\", \"shard\": {\"axis\": 1}, \"out\": \"y\"}"},
        {"eval", "{\"formula\": \"sum(abs(fft2(s)))\"}"},
        {"cholesky", "{\"x\": \"s\", \"out\": \"y\"}"},
        {"sort", "{\"x\": \"s\", \"axis\": 0}"},
        {"shard_split", "{\"x\": \"s\", \"out\": [\"y\", \"z\"]}"},
        {"shard_join", "{\"x\": [\"y\", \"z\"], \"group\": \"g\", \"out\": \"w\"}"},
        {"run", "{\"group\": \"g\", \"steps\": [{\"op\": \"all_gather\", \"x\": [[1], [2, 3]], "
                "\"axis\": 0, "
                "\"out\": [\"$a\", \"z\"]}, \"y = cumsum(w, axis=0) * sum($a)\"]}"},
    };
    struct engine *engine = *state;

    prepare(engine, "eye", "{\"n\": 20, \"shard\": {\"axis\": 0}, \"out\": \"s\"}");
    prepare(engine, "group_create", "{\"group\": \"g\"}");
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const struct outcome outcome = sweep(engine, calls[i][0], calls[i][1], NULL);

        if (!outcome.succeeded)
            fail_msg("%s: %s", calls[i][0], outcome.err.message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_every_example, open_engine, close_engine),
        cmocka_unit_test_setup_teardown(test_larger_calls, open_engine, close_engine),
        cmocka_unit_test_setup_teardown(test_loops_and_functions, open_engine, close_engine),
        cmocka_unit_test_setup_teardown(test_sharded_calls, open_engine, close_engine),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
