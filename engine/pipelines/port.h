/* One end of a pipeline: a bare ZeroMQ socket, and a count of its peers. The socket belongs to the
 * thread that moves the frames. The rest is for one thread at a time. */
#pragma once

#include "engine/bind/value.h"

enum port_side { PORT_SOURCE, PORT_SINK, PORT_SIDES };
enum { PORT_ENDPOINT_BYTES = 256 };
/* A send that has waited this long fails with EAGAIN. */
enum { PORT_STALL_MS = 200 };

/* Each is NULL-terminated, and has the type that loses nothing first. */
extern const char *const source_types[], *const sink_types[];

struct port_args {
    const char *endpoint; /* NULL for a sink that is left out */
    int type;
    bool bind;
};

struct port {
    enum port_side side;
    int type;
    bool binds;
    char endpoint[PORT_ENDPOINT_BYTES]; /* with the real port number, once it is open */
    void *socket, *monitor;
    int64_t peers, disconnects;
};

/* Only notes the arguments, if `allowed`, the value of --pipeline-endpoints, lists the endpoint. */
bool port_init(struct port *port, enum port_side side, const struct port_args *args,
               const char *allowed, struct error *err);
static inline bool port_exists(const struct port *port)
{
    return *port->endpoint;
}
/* "source" or "sink". */
const char *port_name(const struct port *port);

/* libzmq queues up to `queued_frames` for each peer, and hangs up on a frame that is too long. Call
 * port_close even if this fails. */
bool port_open(struct port *port, void *context, int queued_frames, int64_t max_frame_bytes,
               struct error *err);
/* Closes only the socket, so that its last frames can leave while others are closing. */
void port_hang_up(struct port *port);
void port_close(struct port *port);

/* Brings the counts up to date, and returns how many peers have left since the last time. */
int64_t port_count_peers(struct port *port);
/* {"endpoint", "type", "bind", "peers", "disconnects"}, or null. */
struct value *port_describe(struct arena *arena, const struct port *port);
