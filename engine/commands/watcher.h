/* A `get` or `info` with `after`. It waits first, and then runs as it would without that key. A
 * `neighbour_hold` waits in the same way, for a change that never comes. A transport that has no
 * thread to spare does the waiting itself. Any thread may call. */
#pragma once

#include "engine/base/state.h"
#include "engine/names/watches.h"
#include "engine/neighbours/neighbours.h"

/* What the arguments of these operations start with. */
struct watcher_args {
    const char *name;
    int64_t after, timeout_ms;
};

struct watcher {
    struct watch watch;
    struct engine *engine;
    struct name_space *space;
    int64_t deadline_us;
    struct hold hold; /* only that of `neighbour_hold` has a name */
};

/* False for any other call, and for one whose arguments will be refused. */
bool watcher_read(struct watcher *watcher, struct engine *engine, const struct request *request);

/* Waits on this thread, until the call can run or fails. */
bool watcher_await(struct watcher *watcher, const struct request *request, struct error *err);

enum watcher_start { WATCHER_READY, WATCHER_WAITS, WATCHER_REFUSED };

/* If it waits, `wake` is called once, as watches.h says, and watcher_end must follow that. */
enum watcher_start watcher_begin(struct watcher *watcher, void (*wake)(void *), void *context,
                                 struct error *err);
/* Wakes it now, unless it has been woken: its deadline has passed, or its client has left. */
void watcher_interrupt(struct watcher *watcher);
/* Fails with timeout or cancelled, unless the name has changed. */
bool watcher_end(struct watcher *watcher, struct error *err);

/* For a server that stops: interrupts every watcher, and lets no other wait. */
void watchers_release(struct engine *engine);
