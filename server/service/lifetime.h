/* What the main thread does while the transports serve: it reloads the tokens on SIGHUP, drains on
 * SIGTERM or SIGINT, and ends the process if a device is lost. */
#pragma once

#include "server/service/service.h"

/* Call it before any thread starts, so that they all inherit the mask. */
void lifetime_block_signals(void);

/* Returns once the calls have finished or been cancelled, and the transports may close. */
void lifetime_run(struct service *service);
/* Once the transports have closed: ends the last jobs and the pipelines, and waits for their
 * threads. */
void lifetime_await_jobs(struct service *service);

/* Ends the process, on SIGTERM or SIGINT or at a deadline, while the main thread is in something
 * that cannot be interrupted. The data directory is safe from that, as it is from a kill. */
struct watchdog {
    const char *message; /* for the log */
    int64_t deadline_us;
    atomic_bool is_dismissed;
    bool is_running;
    pthread_t thread;
};

/* For opening the devices and loading the persisted arrays. */
void watchdog_guard_start(struct watchdog *watchdog);
/* For waiting on the calls that have been cancelled. */
void watchdog_guard_stop(struct watchdog *watchdog);
/* Does nothing the second time. */
void watchdog_dismiss(struct watchdog *watchdog);
