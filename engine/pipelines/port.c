#include "engine/pipelines/port.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "engine/base/words.h"

/* How long the frames that have been sent have to leave when a sink closes. */
enum { LINGER_MS = 250 };

const char *const source_types[] = {"pull", "sub", NULL};
const char *const sink_types[] = {"push", "pub", NULL};

static const struct {
    const char *name, *monitor_endpoint;
    const char *const *type_names;
    int socket_types[2];
} sides[PORT_SIDES] = {
    [PORT_SOURCE] = {"source", "inproc://source", source_types, {ZMQ_PULL, ZMQ_SUB}},
    [PORT_SINK] = {"sink", "inproc://sink", sink_types, {ZMQ_PUSH, ZMQ_PUB}},
};

const char *port_name(const struct port *port)
{
    return sides[port->side].name;
}

bool port_init(struct port *port, enum port_side side, const struct port_args *args,
               const char *allowed, struct error *err)
{
    *port = (struct port){side, args->type, args->bind};
    if (!args->endpoint)
        return true;
    if (strlen(args->endpoint) >= sizeof port->endpoint || !words_have(allowed, args->endpoint))
        return error_set(err, ERROR_FORBIDDEN, port_name(port),
                         "the endpoint \"%.200s\" is not in --pipeline-endpoints; ask the server's "
                         "operator to list it, spelled the same",
                         args->endpoint);
    snprintf(port->endpoint, sizeof port->endpoint, "%s", args->endpoint);
    return true;
}

static bool set_option(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

/* The queue of events has no bound, since libzmq would wait for room in it. */
static bool open_monitor(struct port *port, void *context)
{
    const char *endpoint = sides[port->side].monitor_endpoint;

    port->monitor = zmq_socket(context, ZMQ_PAIR);
    return port->monitor && set_option(port->monitor, ZMQ_RCVHWM, 0) &&
           set_option(port->monitor, ZMQ_LINGER, 0) &&
           zmq_socket_monitor(port->socket, endpoint,
                              ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED) ==
               0 &&
           zmq_connect(port->monitor, endpoint) == 0;
}

static bool open_socket(struct port *port, void *context, int queued_frames,
                        int64_t max_frame_bytes)
{
    const int type = sides[port->side].socket_types[port->type];
    const bool is_sink = port->side == PORT_SINK;
    void *socket = port->socket = zmq_socket(context, type);

    return socket && set_option(socket, is_sink ? ZMQ_SNDHWM : ZMQ_RCVHWM, queued_frames) &&
           set_option(socket, ZMQ_LINGER, is_sink ? LINGER_MS : 0) &&
           set_option(socket, ZMQ_SNDTIMEO, PORT_STALL_MS) &&
           set_option(socket, ZMQ_IPV6, strchr(port->endpoint, '[') != NULL) &&
           set_option(socket, ZMQ_TCP_KEEPALIVE, 1) &&
           zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &max_frame_bytes, sizeof max_frame_bytes) == 0 &&
           (type != ZMQ_SUB || zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0) == 0);
}

static bool attach(struct port *port)
{
    if (!port->binds)
        return zmq_connect(port->socket, port->endpoint) == 0;
    return zmq_bind(port->socket, port->endpoint) == 0 &&
           zmq_getsockopt(port->socket, ZMQ_LAST_ENDPOINT, port->endpoint,
                          &(size_t){sizeof port->endpoint}) == 0;
}

bool port_open(struct port *port, void *context, int queued_frames, int64_t max_frame_bytes,
               struct error *err)
{
    if (!port_exists(port))
        return true;
    if (!open_socket(port, context, queued_frames, max_frame_bytes) || !open_monitor(port, context))
        return error_set(err, ERROR_OVERLOADED, NULL, "cannot open a ZeroMQ socket: %s",
                         zmq_strerror(errno));
    return attach(port) ||
           error_set(err, errno == EADDRINUSE ? ERROR_CONFLICT : ERROR_INVALID_ARGUMENT,
                     port_name(port), "cannot %s %s: %s", port->binds ? "bind" : "connect to",
                     port->endpoint, zmq_strerror(errno));
}

void port_hang_up(struct port *port)
{
    if (port->socket)
        zmq_close(port->socket);
    port->socket = NULL;
}

void port_close(struct port *port)
{
    port_hang_up(port);
    if (port->monitor)
        zmq_close(port->monitor);
    port->monitor = NULL;
}

/* An event's first frame starts with its number, and its second is an address. */
int64_t port_count_peers(struct port *port)
{
    const int64_t before = port->disconnects;

    for (uint16_t event;
         port->monitor && zmq_recv(port->monitor, &event, sizeof event, ZMQ_DONTWAIT) >= 0;) {
        zmq_recv(port->monitor, NULL, 0, ZMQ_DONTWAIT);
        port->disconnects += event == ZMQ_EVENT_DISCONNECTED;
        port->peers += event == ZMQ_EVENT_DISCONNECTED ? -1 : 1;
    }
    return port->disconnects - before;
}

struct value *port_describe(struct arena *arena, const struct port *port)
{
    struct value *info = value_new(arena, port_exists(port) ? VALUE_OBJECT : VALUE_NULL);

    if (!port_exists(port))
        return info;
    value_set(info, "endpoint", value_string(arena, port->endpoint));
    value_set(info, "type", value_string(arena, sides[port->side].type_names[port->type]));
    value_set(info, "bind", value_bool(arena, port->binds));
    value_set(info, "peers", value_int(arena, port->peers));
    value_set(info, "disconnects", value_int(arena, port->disconnects));
    return info;
}
