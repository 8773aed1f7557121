/* A message goes from its peer's intake, in the order of arrival, to the order, a worker and the
 * outbox. One that fails on the way goes straight to the outbox. A watcher waits between the order
 * and its worker.
 *
 * Which names a call touches depends on the functions that it uses. So while an earlier call that
 * puts or deletes one of those is unfinished, it cannot enter the order, and holds back the rest.
 */
#include "server/zmq/peers.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/log.h"

/* A peer that floods and never reads would otherwise pile up refusals without end. */
enum { MAX_UNREAD_REFUSALS = 4096 };
/* With this many calls unanswered, a peer will not notice one more hand-off between threads. */
enum { DEEP_WINDOW_CALLS = 128 };

struct peer {
    struct sender sender;
    const void *identity; /* stored behind this struct */
    size_t identity_bytes;
    struct link link, blocked_link;

    struct link intake;
    int decoding; /* a worker has this many of the oldest messages, and the intake waits for them */
    struct link decoded;   /* older than the intake, and not yet in the order */
    bool is_held;          /* the first of those waits for the next function_turn */
    int64_t function_turn; /* counts the calls that claimed a function's name, as they end */
    struct order order;
    int64_t running, waiting;
    struct link outbox;

    int64_t window_calls, refusals; /* together, every message that has not been sent */
    size_t window_bytes;
};

static int compare_peers(const void *first, const void *second)
{
    const struct peer *a = first, *b = second;

    if (a->identity_bytes != b->identity_bytes)
        return a->identity_bytes < b->identity_bytes ? -1 : 1;
    return memcmp(a->identity, b->identity, a->identity_bytes);
}

static struct peer *find_peer(struct peers *peers, zmq_msg_t *identity)
{
    struct peer model = {.identity = zmq_msg_data(identity),
                         .identity_bytes = zmq_msg_size(identity)};
    struct peer *const *found = tfind(&model, &peers->by_identity, compare_peers);

    if (found)
        return *found;
    struct peer *peer = calloc(1, sizeof *peer + model.identity_bytes);
    if (!peer)
        return NULL;
    peer->identity = memcpy(peer + 1, model.identity, model.identity_bytes);
    peer->identity_bytes = model.identity_bytes;
    if (!tsearch(peer, &peers->by_identity, compare_peers)) {
        free(peer);
        return NULL;
    }
    peer->sender.borrower.returns = peers->returns;
    peers->service->metrics.connections[TRANSPORT_ZMQ]++;
    list_append(&peers->all, &peer->link);
    link_init(&peer->blocked_link);
    link_init(&peer->intake);
    link_init(&peer->decoded);
    link_init(&peer->outbox);
    order_init(&peer->order);
    return peer;
}

/* A later message with the same identity is from a new peer. */
static void mark_gone(struct peers *peers, struct peer *peer)
{
    if (!peer->sender.gone)
        tdelete(peer, &peers->by_identity, compare_peers);
    peer->sender.gone = true;
    link_remove(&peer->blocked_link);
}

static bool fits_window(const struct peers *peers, const struct peer *peer, struct message *message,
                        struct error *err)
{
    const struct service_limits *limits = &peers->service->limits;

    if (peer->window_calls >= limits->window_calls)
        return error_set(err, ERROR_OVERLOADED, NULL,
                         "this peer has %" PRId64 " unanswered calls; read replies before sending "
                         "more, or raise --window-calls",
                         peer->window_calls);
    if (peer->window_bytes + message->size_bytes > (size_t)limits->window_bytes)
        return error_set(
            err,
            message->size_bytes > (size_t)limits->window_bytes ? ERROR_TOO_LARGE : ERROR_OVERLOADED,
            NULL,
            "this peer's unanswered calls would hold %zu bytes, and --window-size allows %" PRId64
            "; send less at a time",
            peer->window_bytes + message->size_bytes, limits->window_bytes);
    return message_charge(message, err);
}

/* For a message that has been answered. */
static void post(struct peers *peers, struct peer *peer, struct message *message)
{
    if (message->admitted)
        service_dismiss(message->identity.traffic);
    if (message->failed && *message->chain && !peer->sender.gone &&
        !chains_fail(&peers->chains, message->identity.traffic, message->chain,
                     message->sequence)) {
        log_line(LOG_ERROR,
                 "dropping a ZeroMQ peer: no memory is left to remember its failed chain");
        mark_gone(peers, peer);
    }
    list_append(&peer->outbox, &message->link);
}

static void answer_failed(struct peers *peers, struct peer *peer, struct message *message)
{
    message_refuse(message);
    message_reply(message);
    post(peers, peer, message);
}

/* A chain is ordered as one more array, which all of its calls write. */
static void enter_order(struct peers *peers, struct peer *peer, struct message *message)
{
    const struct access chain = {message->chain, true, message->reach.accesses};

    message->admitted =
        !message->failed && service_admit(peers->service, message->identity.traffic,
                                          message->pending.request.op, &message->err);
    if (!message->admitted || !order_enter(&peer->order, &message->ticket,
                                           *message->chain ? &chain : chain.next, &message->err))
        answer_failed(peers, peer, message);
}

static void leave_order(struct peer *peer, struct message *message)
{
    order_leave(&peer->order, &message->ticket);
    if (message->reach.claims_function) {
        peer->function_turn++;
        peer->is_held = false;
    }
}

/* Only the first may be slow to decode, so that a worker is not kept for long. */
static void hand_over_intake(struct peers *peers, struct peer *peer, struct message *first)
{
    struct message *messages[MESSAGES_MAX_TOGETHER];
    int count = 0;

    messages[count++] = first;
    while (count < MESSAGES_MAX_TOGETHER && !first->is_read && !link_is_alone(&peer->intake) &&
           !message_is_slow_to_decode(LINK_OWNER(peer->intake.next, struct message, link)))
        messages[count++] = LINK_OWNER(list_pop(&peer->intake), struct message, link);
    for (int i = 0; i < count; i++)
        messages[i]->function_turn = peer->function_turn;
    peer->decoding = count;
    workers_submit(peers->workers, messages, count);
}

/* One that has been decoded again goes back to the front. */
static void note_decoded(struct peer *peer, struct message *message)
{
    struct link *first = peer->decoded.next;
    const bool is_oldest = first != &peer->decoded &&
                           message->sequence < LINK_OWNER(first, struct message, link)->sequence;

    list_append(is_oldest ? first : &peer->decoded, &message->link);
}

/* Decoding is over half of this thread's work for a small call, and so it would limit their rate.
 * Refusals do not wait for a worker. */
static void decode(struct peers *peers, struct peer *peer, struct message *message)
{
    message->stage = MESSAGE_RECEIVED;
    if (message_is_slow_to_decode(message) ||
        (peer->window_calls - peer->waiting >= DEEP_WINDOW_CALLS && peer->refusals == 0 &&
         !message->is_read)) {
        hand_over_intake(peers, peer, message);
    } else {
        message->function_turn = peer->function_turn;
        message_decode(message);
        note_decoded(peer, message);
    }
}

static void pass_first_decoded(struct peers *peers, struct peer *peer)
{
    struct message *message = LINK_OWNER(peer->decoded.next, struct message, link);
    const struct access *callees = message->failed ? NULL : message->reach.callees;

    peer->is_held = order_has_any(&peer->order, callees);
    if (peer->is_held)
        return;
    list_pop(&peer->decoded);
    if (callees && message->function_turn != peer->function_turn)
        decode(peers, peer, message);
    else
        enter_order(peers, peer, message);
}

static bool can_drain(const struct peer *peer)
{
    return !peer->decoding && !peer->is_held &&
           !(link_is_alone(&peer->decoded) && link_is_alone(&peer->intake));
}

static void drain_intake(struct peers *peers, struct peer *peer)
{
    while (can_drain(peer))
        if (link_is_alone(&peer->decoded))
            decode(peers, peer, LINK_OWNER(list_pop(&peer->intake), struct message, link));
        else
            pass_first_decoded(peers, peer);
}

/* No peer gets every worker, and one that leaves its replies unread gets none. */
static bool may_start_call(const struct peers *peers, const struct peer *peer)
{
    const struct service_limits *limits = &peers->service->limits;

    return peer->running < divide_up(limits->workers, 2) &&
           peer->sender.borrower.borrowed_bytes < (size_t)limits->window_bytes;
}

static bool is_still_wanted(const struct peers *peers, const struct message *message,
                            struct error *err)
{
    if (message->sender->gone)
        return error_set(err, ERROR_CANCELLED, NULL, "the peer has gone");
    return !*message->chain ||
           !chains_failed_before(&peers->chains, message->chain, message->sequence) ||
           error_set(err, ERROR_CANCELLED, "chain",
                     "an earlier call of this chain failed; start again under a new chain name");
}

static bool has_one_call(const struct peers *peers)
{
    return peers->message_count - peers->waiters->count == 1;
}

/* Clients that wait for their replies leave a gap after each batch. Taking the first call after it
 * for a lone one would cost them a change of the socket's thread in every round. */
static bool expects_no_company(struct peers *peers)
{
    enum { QUIET_CALLS = 3 };

    peers->wary_calls = has_one_call(peers) ? MAX(peers->wary_calls - 1, 0) : QUIET_CALLS;
    return peers->wary_calls == 0;
}

/* Ready calls of the same kind go along, to be batched. */
static void start_with_followers(struct peers *peers, struct peer *peer, struct message *first)
{
    struct message *messages[MESSAGES_MAX_TOGETHER];
    struct link *head = &peer->order.ready, *link = head->next;
    int count = 0;

    messages[count++] = first;
    for (int seen = 1; first->pending.kind && link != head && seen < MESSAGES_MAX_TOGETHER;
         seen++) {
        struct message *message = LINK_OWNER(link, struct message, ticket.link);

        link = link->next;
        if (message->pending.kind != first->pending.kind ||
            message->identity.traffic != first->identity.traffic ||
            !is_still_wanted(peers, message, &message->err))
            continue;
        link_remove(&message->ticket.link);
        message->follows = true;
        messages[count++] = message;
    }
    peer->running++;
    if (expects_no_company(peers))
        peers->lone = first;
    else
        workers_submit(peers->workers, messages, count);
}

static void start_calls(struct peers *peers, struct peer *peer)
{
    for (struct link *link; (peer->sender.gone || may_start_call(peers, peer)) &&
                            (link = list_pop(&peer->order.ready));) {
        struct message *message = LINK_OWNER(link, struct message, ticket.link);

        switch (is_still_wanted(peers, message, &message->err)
                    ? waiters_offer(peers->waiters, message)
                    : WATCHER_REFUSED) {
        case WATCHER_READY:
            start_with_followers(peers, peer, message);
            break;
        case WATCHER_WAITS: /* it holds back only its chain */
            order_keep_only(&peer->order, &message->ticket, *message->chain ? 1 : 0);
            peer->waiting++;
            break;
        case WATCHER_REFUSED:
            leave_order(peer, message);
            answer_failed(peers, peer, message);
            break;
        }
    }
}

static void retire_first_reply(struct peers *peers, struct peer *peer)
{
    struct message *message = LINK_OWNER(list_pop(&peer->outbox), struct message, link);

    if (message->in_window) {
        peer->window_calls--;
        peer->window_bytes -= message->size_bytes;
    } else {
        peer->refusals--;
    }
    peers->message_count--;
    message_destroy(message);
}

static void send_replies(struct peers *peers, struct peer *peer)
{
    while (!peer->sender.gone && link_is_alone(&peer->blocked_link) &&
           !link_is_alone(&peer->outbox))
        switch (message_send(LINK_OWNER(peer->outbox.next, struct message, link), peers->socket)) {
        case DELIVERY_DONE:
            retire_first_reply(peers, peer);
            break;
        case DELIVERY_BLOCKED:
            list_append(&peers->blocked, &peer->blocked_link);
            break;
        case DELIVERY_UNREACHABLE:
            mark_gone(peers, peer);
            break;
        }
}

/* Cancelling a call can release those that were held. */
static void drain_and_start(struct peers *peers, struct peer *peer)
{
    do {
        drain_intake(peers, peer);
        start_calls(peers, peer);
    } while (can_drain(peer));
}

/* Moves every message of the peer as far as it can go. This may free the peer. */
static void advance(struct peers *peers, struct peer *peer)
{
    drain_and_start(peers, peer);
    send_replies(peers, peer);
    if (peer->sender.gone) {
        drain_and_start(peers, peer); /* cancels them */
        while (!link_is_alone(&peer->outbox))
            retire_first_reply(peers, peer);
    }
    if (peer->window_calls + peer->refusals == 0 && peer->sender.borrower.borrowed_bytes == 0) {
        mark_gone(peers, peer);
        link_remove(&peer->link);
        peers->service->metrics.connections[TRANSPORT_ZMQ]--;
        free(peer);
    }
}

void peers_init(struct peers *peers)
{
    link_init(&peers->all);
    link_init(&peers->blocked);
    chains_init(&peers->chains);
}

void peers_submit_lone(struct peers *peers)
{
    if (peers->lone)
        workers_submit(peers->workers, &peers->lone, 1);
    peers->lone = NULL;
}

struct message *peers_take_lone(struct peers *peers)
{
    if (!has_one_call(peers))
        peers_submit_lone(peers);
    struct message *lone = peers->lone;
    peers->lone = NULL;
    return lone;
}

void peers_on_received(struct peers *peers, struct message *message)
{
    struct peer *peer = find_peer(peers, &message->request.items[0]);

    peers_submit_lone(peers);
    message->in_window =
        peer && !message->failed && fits_window(peers, peer, message, &message->err);
    if (!peer || (!message->in_window && peer->refusals >= MAX_UNREAD_REFUSALS)) {
        message_destroy(message);
        return;
    }
    if (message->in_window) {
        peer->window_calls++;
        peer->window_bytes += message->size_bytes;
    } else {
        peer->refusals++;
        message_refuse(message);
    }
    message->sender = &peer->sender;
    message->sequence = ++peers->sequence;
    peers->message_count++;
    list_append(&peer->intake, &message->link);
    advance(peers, peer);
}

static void end_wait(struct peers *peers, struct peer *peer, struct message *message)
{
    peer->waiting--;
    if (waiters_take_back(peers->waiters, message)) {
        list_append(&peer->order.ready, &message->ticket.link);
    } else {
        leave_order(peer, message);
        answer_failed(peers, peer, message);
    }
}

void peers_on_worked(struct peers *peers, struct message *message)
{
    struct peer *peer = LINK_OWNER(message->sender, struct peer, sender);

    if (message->stage == MESSAGE_DECODED) {
        note_decoded(peer, message);
        if (--peer->decoding > 0)
            return;
    } else if (message->stage == MESSAGE_WAITING) {
        end_wait(peers, peer, message);
    } else {
        peer->running -= !message->follows;
        leave_order(peer, message);
        post(peers, peer, message);
    }
    advance(peers, peer);
}

void peers_on_loan_returned(struct peers *peers, struct link *loan)
{
    advance(peers, LINK_OWNER(frames_end_loan(loan), struct peer, sender.borrower));
}

bool peers_retry_blocked(struct peers *peers)
{
    const int64_t count_before = peers->message_count;
    struct link retrying;

    list_take_over(&retrying, &peers->blocked);
    for (struct link *link; (link = list_pop(&retrying));)
        advance(peers, LINK_OWNER(link, struct peer, blocked_link));
    return peers->message_count < count_before;
}

void peers_drop_all(struct peers *peers)
{
    for (struct link *link = peers->all.next, *next; link != &peers->all; link = next) {
        struct peer *peer = LINK_OWNER(link, struct peer, link);

        next = link->next;
        mark_gone(peers, peer);
        advance(peers, peer);
    }
    waiters_inspect(peers->waiters);
    chains_clear(&peers->chains);
}
