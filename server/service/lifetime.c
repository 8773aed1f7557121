#include "server/service/lifetime.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/pipelines/pipelines.h"
#include "server/base/log.h"

enum {
    SERVING_POLL_MS = 200,
    DRAINING_POLL_MS = 2,
    CANCEL_GRACE_MS = 1000, /* for cancelled calls to tell their clients */
    JOB_LINGER_MS = 3000,   /* for clients to fetch the jobs that have just ended */
    CLOSE_GRACE_MS = 1000,  /* for the threads of cancelled calls to end */
    LOSS_GRACE_S = 3,       /* for calls and probes to be answered with device_lost */
};

static sigset_t stop_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

static sigset_t handled_signals(void)
{
    sigset_t signals = stop_signals();

    sigaddset(&signals, SIGHUP);
    return signals;
}

void lifetime_block_signals(void)
{
    const sigset_t signals = handled_signals();

    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* Only a new process can use the device again. Threads may be stuck in its driver, so none is
 * joined and no exit handler runs. */
static void exit_if_lost(const struct service *service)
{
    if (engine_is_alive(service->engine, &(struct error){0}))
        return;
    log_line(LOG_ERROR, "a device is lost; exiting in %d s, to be restarted", LOSS_GRACE_S);
    sleep(LOSS_GRACE_S);
    _exit(EXIT_FAILURE);
}

/* Waits for up to `time_ms`, and says whether a signal asked the server to stop. */
static bool is_told_to_stop(struct service *service, int64_t time_ms)
{
    const sigset_t signals = handled_signals();
    const struct timespec timeout = timespec_from_us(1000 * time_ms);
    const int number = sigtimedwait(&signals, NULL, &timeout);
    struct error err;

    exit_if_lost(service);
    if (number == SIGHUP && !auth_load(&service->auth, &err))
        log_line(LOG_ERROR, "keeping the old tokens: %s", err.message);
    return number == SIGINT || number == SIGTERM;
}

static bool has_work(const struct service *service)
{
    /* A call that is still arriving may become a job, so calls are looked at first. */
    return service->exchanges > 0 || service->metrics.connections[TRANSPORT_ZMQ] > 0 ||
           engine_unfinished_jobs(service->engine) > 0;
}

/* Whether a job has ended since then, and so lately that its client may yet come for it. */
static bool has_fresh_result(const struct service *service, int64_t since_us)
{
    const int64_t ended_us = engine_last_job_end_us(service->engine);

    return ended_us > since_us && monotonic_us() - ended_us < INT64_C(1000) * JOB_LINGER_MS;
}

/* False if the time runs out, or another signal comes. */
static bool wait_until_idle(struct service *service, int64_t time_ms, int64_t since_us)
{
    const int64_t deadline_us = monotonic_us() + 1000 * time_ms;

    while (has_work(service) || has_fresh_result(service, since_us))
        if (monotonic_us() >= deadline_us || is_told_to_stop(service, DRAINING_POLL_MS))
            return false;
    return true;
}

void lifetime_run(struct service *service)
{
    while (!is_told_to_stop(service, SERVING_POLL_MS))
        continue;
    const int64_t signal_us = monotonic_us();
    service->phase = PHASE_DRAINING;
    watchers_release(service->engine);
    log_line(LOG_INFO, "stopping: calls have %" PRId64 " ms to finish", service->limits.drain_ms);
    if (wait_until_idle(service, service->limits.drain_ms, 0))
        return;
    if (has_work(service))
        log_line(LOG_WARNING, "cancelling what is left, after --drain-timeout or a second signal");
    service->phase = PHASE_CANCELLING;
    engine_cancel_jobs(service->engine);
    wait_until_idle(service, CANCEL_GRACE_MS, signal_us);
}

/* Other threads are still at work, so no exit handler may run. */
static void *watch(void *context)
{
    struct watchdog *watchdog = context;
    const sigset_t signals = stop_signals();
    const struct timespec timeout = timespec_from_us(INT64_C(1000) * DRAINING_POLL_MS);

    while (!watchdog->is_dismissed)
        if (monotonic_us() >= watchdog->deadline_us || sigtimedwait(&signals, NULL, &timeout) > 0) {
            log_line(LOG_WARNING, "%s", watchdog->message);
            _exit(EXIT_SUCCESS);
        }
    return NULL;
}

static void guard(struct watchdog *watchdog, int64_t deadline_us, const char *message)
{
    *watchdog = (struct watchdog){message, deadline_us};
    watchdog->is_running = pthread_create(&watchdog->thread, NULL, watch, watchdog) == 0;
}

void watchdog_guard_start(struct watchdog *watchdog)
{
    guard(watchdog, INT64_MAX, "exiting on a signal, before the start was complete");
}

void watchdog_guard_stop(struct watchdog *watchdog)
{
    guard(watchdog, monotonic_us() + INT64_C(1000) * CLOSE_GRACE_MS,
          "exiting without waiting for the calls that could not be stopped");
}

void watchdog_dismiss(struct watchdog *watchdog)
{
    watchdog->is_dismissed = true;
    if (watchdog->is_running)
        pthread_join(watchdog->thread, NULL);
    watchdog->is_running = false;
}

void lifetime_await_jobs(struct service *service)
{
    engine_cancel_jobs(service->engine);
    pipelines_close_all(service->engine->pipelines);
    while (engine_unfinished_jobs(service->engine) > 0 || engine_is_warming(service->engine))
        usleep(1000 * DRAINING_POLL_MS);
}
