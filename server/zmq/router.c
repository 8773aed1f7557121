#include "server/zmq/router.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/address.h"
#include "server/zmq/curve.h"
#include "server/zmq/peers.h"
#include "server/zmq/relay.h"

/* Replies get their turn after this many requests. */
enum { RECEIVE_BATCH = 64 };
/* A ROUTER cannot wait for one peer to have room, so blocked peers are tried at growing intervals.
 */
enum { RETRY_FIRST_MS = 1, RETRY_LAST_MS = 64 };
/* How long the last replies have to leave when the server stops. */
enum { LINGER_MS = 500 };

struct router {
    struct peers peers;
    void *context;
    char endpoint[ADDRESS_TEXT_BYTES];
    struct inbox worked, returns;
    struct waiters waiters;
    struct relay relay;
    pthread_t threads[2];
    int thread_count;
    struct pace pace;
    int64_t retry_ms, retry_at_us;
};

bool router_endpoint_is_local(const char *endpoint)
{
    return strncmp(endpoint, "ipc://", 6) == 0 ||
           (strncmp(endpoint, "tcp://", 6) == 0 && address_is_loopback(endpoint + 6));
}

static void take_worked(struct router *router)
{
    struct link messages;

    inbox_take(&router->worked, &messages);
    for (struct link *link; (link = list_pop(&messages));)
        peers_on_worked(&router->peers, LINK_OWNER(link, struct message, link));
}

static void take_returns(struct router *router)
{
    struct link loans;

    inbox_take(&router->returns, &loans);
    for (struct link *link; (link = list_pop(&loans));)
        peers_on_loan_returned(&router->peers, link);
}

static void take_requests(struct peers *peers)
{
    struct message *message;

    for (int i = 0; i < RECEIVE_BATCH && (message = message_receive(peers->service, peers->socket));
         i++)
        peers_on_received(peers, message);
}

/* Returns how long the thread may sleep, in milliseconds; -1 is for ever. */
static long retry_blocked(struct router *router)
{
    if (link_is_alone(&router->peers.blocked)) {
        router->retry_ms = RETRY_FIRST_MS;
        return -1;
    }
    if (monotonic_us() >= router->retry_at_us) {
        router->retry_ms = peers_retry_blocked(&router->peers)
                               ? RETRY_FIRST_MS
                               : MIN(2 * router->retry_ms, RETRY_LAST_MS);
        router->retry_at_us = monotonic_us() + 1000 * router->retry_ms;
    }
    return router->retry_ms;
}

static void take_turn(struct router *router, bool receiving)
{
    zmq_pollitem_t items[] = {
        {.fd = router->worked.fd, .events = ZMQ_POLLIN},
        {.fd = router->returns.fd, .events = ZMQ_POLLIN},
        {.fd = router->waiters.timer_fd, .events = ZMQ_POLLIN},
        {.socket = router->peers.socket, .events = ZMQ_POLLIN},
    };
    const long sleep_ms = retry_blocked(router);

    peers_submit_lone(&router->peers);
    zmq_poll(items, receiving ? 4 : 3, sleep_ms);
    if (items[0].revents)
        take_worked(router);
    if (items[1].revents)
        take_returns(router);
    if (items[2].revents)
        waiters_inspect(&router->waiters);
    if (items[3].revents)
        take_requests(&router->peers);
}

/* The socket's descriptor signals only what arrives after this has said no. */
static bool has_request(const struct router *router)
{
    int events = 0;

    zmq_getsockopt(router->peers.socket, ZMQ_EVENTS, &events, &(size_t){sizeof events});
    return events & ZMQ_POLLIN;
}

/* Returns whether this thread still has the socket. */
static bool answer_lone_call(struct router *router)
{
    struct peers *peers = &router->peers;
    struct busy_poll *busy = &peers->service->busy_poll;

    if (peers->lone && (!relay_may_leave(&router->relay) || has_request(router)))
        peers_submit_lone(peers);
    struct message *message = peers_take_lone(peers);
    if (!message)
        return true;
    busy_poll_note_request(busy, &router->pace, monotonic_us());
    relay_leave(&router->relay);
    workers_stand_in(peers->workers, message);
    if (!relay_come_back(&router->relay)) {
        inbox_put(&router->worked, &message->link);
        return false;
    }
    peers_on_worked(peers, message);
    if (!has_request(router))
        busy_poll_after_reply(busy, &router->pace, router->relay.input_fd, monotonic_us());
    return true;
}

/* Returns when the other thread has taken over, or the transport has ended. */
static void serve(struct router *router)
{
    while (router->peers.service->phase != PHASE_CLOSING) {
        take_turn(router, true);
        if (!answer_lone_call(router))
            return;
    }
    peers_drop_all(&router->peers);
    while (router->peers.message_count > 0)
        take_turn(router, false);
    relay_end(&router->relay);
}

static void *stand_by(void *context)
{
    struct router *router = context;

    while (relay_stand_by(&router->relay))
        serve(router);
    return NULL;
}

static void *serve_first(void *router)
{
    serve(router);
    return stand_by(router);
}

static bool set_option(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static bool open_socket(struct router *router, const char *endpoint, struct error *err)
{
    /* libzmq hangs up on a longer frame without a word, so it lets through some that are too long,
     * and those get an error. */
    const int64_t max_frame_bytes = 2 * router->peers.service->limits.frame_bytes + (int64_t)MIB;

    router->context = zmq_ctx_new();
    void *socket = router->context ? zmq_socket(router->context, ZMQ_ROUTER) : NULL;
    router->peers.socket = socket;
    if (socket && set_option(socket, ZMQ_ROUTER_MANDATORY, 1) &&
        set_option(socket, ZMQ_LINGER, LINGER_MS) &&
        set_option(socket, ZMQ_IPV6, strchr(endpoint, '[') != NULL) &&
        set_option(socket, ZMQ_TCP_KEEPALIVE, 1) &&
        zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &max_frame_bytes, sizeof max_frame_bytes) == 0)
        return true;
    return error_set(err, ERROR_INTERNAL, NULL, "cannot open a ZeroMQ socket: %s",
                     zmq_strerror(errno));
}

static bool bind_socket(struct router *router, const char *endpoint, struct error *err)
{
    void *socket = router->peers.socket;
    size_t endpoint_bytes = sizeof router->endpoint;

    if (zmq_bind(socket, endpoint) == 0 &&
        zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, router->endpoint, &endpoint_bytes) == 0)
        return true;
    return error_invalid(err, NULL,
                         "cannot listen on %s: %s; give --zmq another endpoint, such as "
                         "tcp://127.0.0.1:7171",
                         endpoint, zmq_strerror(errno));
}

static bool start_threads(struct router *router, struct error *err)
{
    void *(*const starts[])(void *) = {serve_first, stand_by};
    int socket_fd = -1;

    zmq_getsockopt(router->peers.socket, ZMQ_FD, &socket_fd, &(size_t){sizeof socket_fd});
    const int fds[] = {socket_fd, router->worked.fd, router->returns.fd, router->waiters.timer_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (!relay_add(&router->relay, fds[i]))
            return error_no_memory(err);
    for (int *count = &router->thread_count; *count < (int)COUNT_OF(starts); ++*count)
        if (pthread_create(&router->threads[*count], NULL, starts[*count], router) != 0)
            return error_set(err, ERROR_INTERNAL, NULL, "cannot start a thread");
    return true;
}

static bool start(struct router *router, const char *endpoint, const char *curve_key_path,
                  struct error *err)
{
    const bool has_worked = inbox_init(&router->worked), has_returns = inbox_init(&router->returns);
    const bool has_waiters = waiters_init(&router->waiters, &router->worked);

    if (!relay_init(&router->relay) || !has_worked || !has_returns || !has_waiters)
        return error_set(err, ERROR_INTERNAL, NULL, "no file descriptor is left for ZeroMQ");
    if (!open_socket(router, endpoint, err) ||
        (curve_key_path && !curve_enable(router->peers.socket, curve_key_path, err)) ||
        !bind_socket(router, endpoint, err))
        return false;
    router->peers.workers = workers_start(router->peers.service, &router->worked, err);
    return router->peers.workers && start_threads(router, err);
}

struct router *router_start(struct service *service, const char *endpoint,
                            const char *curve_key_path, struct error *err)
{
    struct router *router = calloc(1, sizeof *router);

    if (!router) {
        error_no_memory(err);
        return NULL;
    }
    router->peers = (struct peers){
        .service = service, .returns = &router->returns, .waiters = &router->waiters};
    peers_init(&router->peers);
    if (start(router, endpoint, curve_key_path, err))
        return router;
    router_stop(router);
    return NULL;
}

const char *router_endpoint(const struct router *router)
{
    return router->endpoint;
}

void router_stop(struct router *router)
{
    if (!router)
        return;
    inbox_wake(&router->worked);
    for (int i = 0; i < router->thread_count; i++)
        pthread_join(router->threads[i], NULL);
    workers_stop(router->peers.workers);
    if (router->peers.socket)
        zmq_close(router->peers.socket);
    if (router->context)
        zmq_ctx_term(router->context);
    take_returns(router); /* the last loans, and with them the last peers */
    relay_destroy(&router->relay);
    waiters_destroy(&router->waiters);
    inbox_destroy(&router->returns);
    inbox_destroy(&router->worked);
    free(router);
}
