/* Lets the thread that serves some descriptors leave them to do a long job itself. A second thread
 * sleeps meanwhile, and takes its place for good only if one of them becomes readable. So a job
 * that nothing interrupts wakes nobody, and one that is interrupted delays nobody. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct relay {
    int input_fd; /* readable while any of the descriptors is */
    int alarm_fd; /* what the second thread sleeps on */
    int end_fd;
    atomic_bool is_vacant, has_ended;
    atomic_int standby_count;
};

/* Call relay_destroy even if this fails. */
bool relay_init(struct relay *relay);
void relay_destroy(struct relay *relay);
bool relay_add(struct relay *relay, int fd);

/* For the thread that does not serve. True once it does, and false after relay_end. */
bool relay_stand_by(struct relay *relay);

/* The rest are for the thread that serves. It may not leave while the other is still at a job. */
bool relay_may_leave(const struct relay *relay);
void relay_leave(struct relay *relay);
/* False if the other thread has taken over. */
bool relay_come_back(struct relay *relay);
void relay_end(struct relay *relay);
