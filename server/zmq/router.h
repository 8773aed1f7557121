/* The ZeroMQ transport: a ROUTER socket, a thread that serves it, and workers for the calls. A call
 * that is the only one runs on that thread, with another standing by to take the socket over. "The
 * socket's thread" is whichever of the two has it. */
#pragma once

#include "server/service/service.h"

struct router;

/* Whether only this machine can reach the endpoint. */
bool router_endpoint_is_local(const char *endpoint);

/* The service must outlive the transport. Without a key, nothing is encrypted. */
struct router *router_start(struct service *service, const char *endpoint,
                            const char *curve_key_path, struct error *err);
/* With the real port. */
const char *router_endpoint(const struct router *router);
/* The phase must be PHASE_CLOSING. Waits for the calls that are running, and drops the rest. */
void router_stop(struct router *router);
