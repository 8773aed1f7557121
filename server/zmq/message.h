/* One ZeroMQ call, from its request's frames to its reply's. It passes between the socket's thread
 * and the workers, and belongs to one of them at a time. */
#pragma once

#include "server/service/service.h"
#include "server/wire/charge.h"
#include "server/zmq/frames.h"
#include "server/zmq/order.h"

enum { CHAIN_MAX_BYTES = 128, MESSAGES_MAX_TOGETHER = 256 };

enum message_stage { MESSAGE_RECEIVED, MESSAGE_DECODED, MESSAGE_WAITING, MESSAGE_ANSWERED };

/* The part of a peer that its messages see, from any thread. */
struct sender {
    struct borrower borrower;
    atomic_bool gone;
};

/* For waiters.c. */
struct waiting {
    struct watcher watcher;
    struct link link;
    struct inbox *woken;
    uint64_t connection;
};

struct message {
    struct link link;
    struct service *service;
    struct sender *sender;
    struct request_id request_id;
    struct identity identity; /* anonymous until it is decoded */
    enum message_stage stage;
    bool is_read;    /* decoding it again only looks its functions up afresh */
    bool was_called; /* the engine has had it */
    bool failed;     /* `err` is, or will be, the reply */
    struct error err;

    struct frames request, reply;
    int envelope_count; /* the leading frames, which route the reply; the first is the identity */
    size_t size_bytes;
    struct transit unread; /* the reply, less the frames that are loans */

    /* These end when the message is answered. */
    struct arena arena;
    struct charge charge;
    struct value *args, *id;
    struct pending_call pending;
    struct reach reach;
    struct waiting waiting;

    /* For the peer's bookkeeping. */
    char
        chain[CHAIN_MAX_BYTES + 32]; /* unique to sender and namespace, no array's name; or empty */
    int64_t sequence;
    int64_t function_turn; /* the peer's, when this was decoded */
    bool in_window, admitted;
    bool follows; /* it was started with another of its kind, and takes no worker of its own */
    struct ticket ticket;
};

/* NULL if no message is waiting. The caller sets `sender`. */
struct message *message_receive(struct service *service, void *socket);
void message_destroy(struct message *message);

/* Charges the frames to the host budget. */
bool message_charge(struct message *message, struct error *err);
/* Marks the message as failed with message->err, and drops its parts. */
void message_refuse(struct message *message);
/* Whether decoding would take long enough to keep other peers waiting. */
bool message_is_slow_to_decode(const struct message *message);

/* A message that has failed already is decoded too, for its `id` and its `chain`. */
void message_decode(struct message *message);
/* Makes the reply of a call that has run or failed. */
void message_reply(struct message *message);
/* Runs up to MESSAGES_MAX_TOGETHER calls of one kind, and makes their replies. */
void messages_answer(struct message *const *messages, int count);

enum delivery { DELIVERY_DONE, DELIVERY_BLOCKED, DELIVERY_UNREACHABLE };

/* Never waits. A message that was blocked can be sent again. */
enum delivery message_send(struct message *message, void *socket);
