#include "engine/commands/watcher.h"

#include <inttypes.h>
#include <string.h>

#include "engine/bind/catalog.h"
#include "engine/commands/command.h"

/* How soon a waiting thread notices that its client has left. */
enum { POLL_INTERVAL_US = 200000 };

static bool is_watching(const struct request *request)
{
    return value_find(request->args, "after") &&
           (strcmp(request->op, "get") == 0 || strcmp(request->op, "info") == 0);
}

bool watcher_read(struct watcher *watcher, struct engine *engine, const struct request *request)
{
    struct request timed = {0};
    struct command_call call;
    struct error ignored; /* the call will meet it again */
    const bool holds =
        engine->limits.shares_gpu_memory && strcmp(request->op, "neighbour_hold") == 0;

    if (!(holds || is_watching(request)) ||
        !command_bind(&call, engine, request,
                      (const struct command *)catalog_named(engine->catalog, request->op),
                      &ignored))
        return false;
    const struct watcher_args *args = call.call.args;
    if (holds) { /* no array has the empty name */
        *watcher =
            (struct watcher){{""}, engine, call.space, INT64_MAX, {{call.space, args->name}}};
        return true;
    }
    request_limit_time(&timed,
                       args->timeout_ms > 0 ? args->timeout_ms : engine->limits.call_timeout_ms);
    *watcher = (struct watcher){{args->name, args->after}, engine, call.space, timed.deadline_us};
    return call_has(&call.call, &args->after);
}

static bool refuse_cancelled(struct error *err)
{
    return error_set(err, ERROR_CANCELLED, NULL,
                     "the wait was cancelled: its client left, or the server is stopping");
}

enum watcher_start watcher_begin(struct watcher *watcher, void (*wake)(void *), void *context,
                                 struct error *err)
{
    struct store *store = watcher->space->store;
    enum watcher_start start = WATCHER_REFUSED;

    watcher->watch.wake = wake;
    watcher->watch.context = context;
    store_lock(store);
    if (store_version(store, watcher->watch.name) != watcher->watch.after) {
        start = WATCHER_READY;
    } else if (watcher->engine->refuses_watchers) {
        refuse_cancelled(err);
    } else if (share_take(&watcher->space->share, LIMIT_WATCHERS, 1, err)) {
        watches_add(store_watches(store), &watcher->watch);
        start = WATCHER_WAITS;
    }
    store_unlock(store);
    if (start == WATCHER_WAITS && watcher->hold.neighbour.name)
        neighbours_hold(watcher->engine->neighbours, &watcher->hold);
    return start;
}

void watcher_interrupt(struct watcher *watcher)
{
    struct store *store = watcher->space->store;

    store_lock(store);
    watches_wake(store_watches(store), &watcher->watch);
    store_unlock(store);
}

bool watcher_end(struct watcher *watcher, struct error *err)
{
    const struct watch *watch = &watcher->watch;

    watcher_interrupt(watcher); /* its lock outwaits the thread that is still inside `wake` */
    share_return(&watcher->space->share, LIMIT_WATCHERS, 1);
    if (watcher->hold.neighbour.name)
        neighbours_let_go(watcher->engine->neighbours, &watcher->hold);
    if (watch->has_changed)
        return true;
    if (monotonic_us() < watcher->deadline_us)
        return refuse_cancelled(err);
    error_record(err, ERROR_TIMEOUT, "timeout_ms",
                 "\"%s\" did not change within timeout_ms, or without one the server's "
                 "--call-timeout; ask again to wait longer",
                 watch->name);
    error_add_detail(err, "version", watch->after);
    return false;
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

static bool is_woken(sem_t *woken, int64_t deadline_us)
{
    const struct timespec until =
        timespec_from_us(MIN(deadline_us, monotonic_us() + POLL_INTERVAL_US));

    return sem_clockwait(woken, CLOCK_MONOTONIC, &until) == 0;
}

bool watcher_await(struct watcher *watcher, const struct request *request, struct error *err)
{
    struct request timed = *request;
    sem_t woken;

    timed.deadline_us = watcher->deadline_us;
    sem_init(&woken, 0, 0);
    const enum watcher_start start = watcher_begin(watcher, post, &woken, err);
    while (start == WATCHER_WAITS && !is_woken(&woken, timed.deadline_us) &&
           request_is_wanted(&timed, err))
        continue;
    const bool ok = start == WATCHER_WAITS ? watcher_end(watcher, err) : start == WATCHER_READY;
    sem_destroy(&woken);
    return ok;
}

void watchers_release(struct engine *engine)
{
    engine->refuses_watchers = true;
    for (struct name_space *space = engine->spaces; space; space = space->next) {
        store_lock(space->store);
        watches_wake_all(store_watches(space->store));
        store_unlock(space->store);
    }
}
