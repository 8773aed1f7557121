/* Starts the pool, the engine and both transports, and stops them on a signal. */
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "server/base/address.h"
#include "server/base/log.h"
#include "server/describe/openapi.h"
#include "server/describe/reference.h"
#include "server/devices.h"
#include "server/http/http.h"
#include "server/options.h"
#include "server/self_test.h"
#include "server/service/lifetime.h"
#include "server/service/report.h"
#include "server/zmq/curve.h"
#include "server/zmq/router.h"

#ifdef HAVE_CUDA
#include "kernels/cuda/cuda_backend.h"
#define GPU_BACKEND (&cuda_backend)
#else
#define GPU_BACKEND NULL
#endif

#ifdef HAVE_CPU
#include "kernels/cpu/cpu_backend.h"
#define CPU_BACKEND (&cpu_backend)
#else
#define CPU_BACKEND NULL
#endif

/* OpenBLAS starts threads while it is loaded, and a signal that reached one would end the process.
 * This section runs before any library's constructor. */
__attribute__((section(".preinit_array"),
               used)) static void (*const block_signals)(void) = lifetime_block_signals;

static bool check_consent(const struct options *options, struct error *err)
{
    const char *exposed = NULL;

    if (!address_is_loopback(options->http.address))
        exposed = options->http.address;
    else if (!router_endpoint_is_local(options->zmq))
        exposed = options->zmq;
    return !exposed || options->tokens || options->no_auth ||
           error_invalid(
               err, NULL,
               "%s is not a loopback address, and anyone who can reach it could read and "
               "change every array; pass --tokens, or --no-auth if the network is trusted",
               exposed);
}

/* Each connection takes a descriptor, and the usual soft limit is 1,024. */
static void raise_descriptor_limit(int64_t connections)
{
    enum { OTHER_DESCRIPTORS = 256 };
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < (rlim_t)connections + OTHER_DESCRIPTORS)
        log_line(LOG_WARNING,
                 "the process may open %ju files, so probes will fail before --max-connections "
                 "%" PRId64 " is reached; raise the one or lower the other",
                 (uintmax_t)limit.rlim_max, connections);
}

static void log_devices(struct pool *pool)
{
    for (int i = 0; i < pool->device_count; i++) {
        struct device *device = &pool->devices[i];

        log_line(LOG_INFO, "device %d is %s:%d, %s, with a budget of %zu MiB", i,
                 pool->backend->name, device->ordinal, device->facts.name,
                 device_ledger(device).budget_bytes / MIB);
    }
}

static bool run_transports(struct service *service, const struct options *options,
                           struct watchdog *watchdog, struct error *err)
{
    struct http *http = http_start(service, &options->http, err);
    struct router *router =
        http ? router_start(service, options->zmq, options->curve_key, err) : NULL;
    const bool started = router != NULL;

    watchdog_dismiss(watchdog);
    if (started) {
        printf("listening %s %s\n", http_url(http), router_endpoint(router));
        fflush(stdout);
        lifetime_run(service);
        watchdog_guard_stop(watchdog);
    }
    service->phase = PHASE_CLOSING;
    router_stop(router);
    http_stop(http);
    lifetime_await_jobs(service);
    watchdog_dismiss(watchdog);
    return started;
}

static bool run_engine(struct service *service, struct options *options, struct watchdog *watchdog,
                       struct error *err)
{
    options->engine.npy_header_bytes = options->limits.npy_header_bytes;
    options->engine.frame_bytes = options->limits.frame_bytes;
    options->engine.hooks = report_hooks(service);
    service->engine = engine_open(service->pool, &options->engine, err);
    if (!service->engine)
        return false;
    auth_init(&service->auth, service->engine, options->tokens,
              engine_default_caller(service->engine));
    const bool ok = options->self_test ? self_test_run(service->engine, err)
                                       : auth_load(&service->auth, err) &&
                                             run_transports(service, options, watchdog, err);
    auth_destroy(&service->auth);
    engine_close(service->engine);
    return ok;
}

static bool run_pool(struct options *options, struct watchdog *watchdog, struct error *err)
{
    /* Counting on from the clock keeps request ids apart across restarts. */
    struct service service = {.limits = options->limits,
                              .busy_poll = {options->limits.busy_poll_ms * 1000},
                              .last_request_id = (uint64_t)realtime_ms() << 20};

    if (!devices_choose(options->devices, GPU_BACKEND, CPU_BACKEND, &options->pool, err))
        return false;
    service.pool = pool_open(&options->pool, err);
    if (!service.pool)
        return false;
    log_devices(service.pool);
    const bool ok =
        metrics_init(&service.metrics, err) && run_engine(&service, options, watchdog, err);
    metrics_destroy(&service.metrics);
    pool_close(service.pool);
    return ok;
}

static bool serve(struct options *options, struct error *err)
{
    struct watchdog watchdog;

    if (options->self_test)
        options->engine.data_dir = NULL;
    if (!log_set_level(options->log_level, err) ||
        (!options->self_test && !check_consent(options, err)))
        return false;
    raise_descriptor_limit(options->limits.connections);
    watchdog_guard_start(&watchdog);
    const bool ok = run_pool(options, &watchdog, err);
    watchdog_dismiss(&watchdog);
    return ok;
}

static bool print(bool (*describe)(struct text *, struct error *), struct error *err)
{
    struct text text = {0};
    const bool ok = describe(&text, err) &&
                    ((fputs(text.bytes, stdout) >= 0 && fflush(stdout) == 0) ||
                     error_set(err, ERROR_INTERNAL, NULL, "cannot write to standard output"));

    text_clear(&text);
    return ok;
}

static bool act(struct options *options, struct error *err)
{
    if (options->help)
        options_print_help(stdout);
    else if (options->version)
        puts("arrayd " ARRAYD_VERSION);
    else if (options->print_openapi)
        return print(openapi_write, err);
    else if (options->print_reference)
        return print(reference_write, err);
    else if (options->print_curve_key)
        return print(curve_write_key, err);
    else
        return serve(options, err);
    return true;
}

int main(int argc, char **argv)
{
    struct options options;
    struct error err;

    /* glibc would make eight arenas a core, and each keeps megabytes that it never returns. */
    if (!getenv("MALLOC_ARENA_MAX"))
        mallopt(M_ARENA_MAX, 8);
    if (options_parse(&options, argc, argv, &err) && act(&options, &err))
        return EXIT_SUCCESS;
    log_line(LOG_ERROR, "%s", err.message);
    return EXIT_FAILURE;
}
