/* Threads that take messages one stage further, so that the socket's thread never waits. */
#pragma once

#include "server/zmq/message.h"

struct workers;

/* Each message comes back through `finished`. */
struct workers *workers_start(const struct service *service, struct inbox *finished,
                              struct error *err);
/* Decodes messages that have been received, or answers those that have been decoded. */
void workers_submit(struct workers *workers, struct message *const *messages, int count);
/* Answers a decoded call on this thread, which counts as one of the workers meanwhile. None of them
 * may have work. The message stays the caller's. */
void workers_stand_in(struct workers *workers, struct message *message);
/* Finishes what has been submitted first. */
void workers_stop(struct workers *workers);
