#include "server/http/connections.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    MAX_SPARES = 64,
    MAX_CLOSING = 512, /* spares that have been shut down, and whose threads have yet to notice */
};

struct connection {
    struct connections *connections;
    int socket;
    struct share *payer; /* NULL for a spare */
    struct link link;    /* among the spares, unless it has been shut down */
};

void connections_init(struct connections *connections, struct service *service)
{
    struct shared_limits *shared = engine_shared_limits(service->engine);

    shared->most[LIMIT_CONNECTIONS] = service->limits.connections;
    *connections = (struct connections){service, PTHREAD_MUTEX_INITIALIZER, {shared}};
    link_init(&connections->spares);
}

/* Shares are rounded up, so many namespaces could otherwise go far beyond a small limit. */
static int64_t most_with_shares(const struct connections *connections)
{
    const int64_t limit = connections->service->limits.connections;

    return limit + MAX(limit, MAX_SPARES);
}

int64_t connections_most_sockets(const struct connections *connections)
{
    return most_with_shares(connections) + MAX_SPARES + MAX_CLOSING;
}

/* The static functions from here on need the mutex. */
static int64_t counted(const struct connections *connections)
{
    return connections->unnamed.limits->used[LIMIT_CONNECTIONS];
}

static void leave_spares(struct connection *connection)
{
    connection->connections->spare_count -= !link_is_alone(&connection->link);
    link_remove(&connection->link);
}

static void set_payer(struct connection *connection, struct share *payer)
{
    struct connections *connections = connection->connections;

    if (connection->payer)
        share_return(connection->payer, LIMIT_CONNECTIONS, 1);
    if (payer)
        share_force(payer, LIMIT_CONNECTIONS, 1);
    connection->payer = payer;
    leave_spares(connection);
    connections->service->metrics.connections[TRANSPORT_HTTP] = counted(connections);
}

static void join_spares(struct connection *connection)
{
    struct connections *connections = connection->connections;

    if (connections->spare_count == MAX_SPARES) {
        struct connection *oldest = LINK_OWNER(connections->spares.next, struct connection, link);

        leave_spares(oldest);
        shutdown(oldest->socket, SHUT_RD); /* a request that has arrived is still answered */
    }
    list_append(&connections->spares, &connection->link);
    connections->spare_count++;
}

/* `share` is NULL without a token. */
static bool has_room(const struct connection *spare, struct share *share, struct error *err)
{
    const struct connections *connections = spare->connections;
    const int64_t limit = connections->service->limits.connections;

    if (link_is_alone(&spare->link) ||
        counted(connections) >= (share ? most_with_shares(connections) : limit))
        return error_set(err, ERROR_OVERLOADED, NULL,
                         "%" PRId64 " connections are open; retry later or raise --max-connections",
                         MAX(counted(connections), limit));
    return !share || share_check(share, LIMIT_CONNECTIONS, 1, err);
}

struct connection *connection_open(struct connections *connections, int socket)
{
    struct connection *connection = malloc(sizeof *connection);

    if (!connection)
        return NULL;
    *connection = (struct connection){connections, socket};
    link_init(&connection->link);
    pthread_mutex_lock(&connections->mutex);
    if (counted(connections) < connections->service->limits.connections)
        set_payer(connection, &connections->unnamed);
    else
        join_spares(connection);
    pthread_mutex_unlock(&connections->mutex);
    return connection;
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    pthread_mutex_lock(&connection->connections->mutex);
    set_payer(connection, NULL);
    pthread_mutex_unlock(&connection->connections->mutex);
    free(connection);
}

bool connection_is_spare(const struct connection *connection)
{
    return !connection->payer;
}

bool connection_admit(struct connection *connection, const struct traffic *traffic,
                      struct error *err)
{
    struct connections *connections = connection->connections;
    struct share *share = traffic->name ? traffic->share : NULL;

    /* A request without a token leaves the count where it is, or a namespace could shed its own. */
    if (connection->payer && (!share || share == connection->payer))
        return true;
    pthread_mutex_lock(&connections->mutex);
    const bool ok = connection->payer || has_room(connection, share, err);
    if (ok)
        set_payer(connection, share ? share : &connections->unnamed);
    pthread_mutex_unlock(&connections->mutex);
    return ok;
}
