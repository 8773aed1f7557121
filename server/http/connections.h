/* Which connections count against --max-connections, and for whom.
 *
 * A connection beyond the limit is a spare. It is accepted all the same, and lasts for one request:
 * a probe is answered, a namespace below its share is admitted, and anything else is told about the
 * limit. When there are too many spares the oldest is closed, so silent ones lock nobody out. */
#pragma once

#include "server/service/service.h"

struct connections {
    struct service *service;
    pthread_mutex_t mutex;
    struct share unnamed; /* of the connections that have shown no token */
    struct link spares;   /* oldest first */
    int spare_count;
};

struct connection;

void connections_init(struct connections *connections, struct service *service);
/* How many sockets may be open at once, with the spares and those that are being closed. */
int64_t connections_most_sockets(const struct connections *connections);

/* The socket must stay open until connection_close. NULL without memory. Any thread may call. */
struct connection *connection_open(struct connections *connections, int socket);
void connection_close(struct connection *connection);

/* Only the connection's own thread may call these two. */
bool connection_is_spare(const struct connection *connection);
/* Counts the connection for the namespace whose request it carries. Fails for a spare without room.
 */
bool connection_admit(struct connection *connection, const struct traffic *traffic,
                      struct error *err);
