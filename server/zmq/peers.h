/* What the socket's thread knows of each peer: its window, the order of its calls and the replies
 * that it has not read. A peer exists only while it has any of those. Only that thread may call. */
#pragma once

#include "server/zmq/chains.h"
#include "server/zmq/waiters.h"
#include "server/zmq/workers.h"

struct peers {
    struct service *service;
    void *socket;
    struct workers *workers;
    struct inbox *returns;
    struct waiters *waiters;

    void *by_identity; /* a tsearch tree of the peers that have not gone */
    struct link all;
    struct link blocked; /* those whose queue in libzmq was full */
    struct chains chains;
    int64_t sequence, message_count;
    struct message *lone; /* a call that was the only one when it started, and has no worker yet */
    int wary_calls;       /* that have yet to start alone before one counts as lone */
};

/* The first five members are the caller's to set. */
void peers_init(struct peers *peers);

/* Each takes the message over. */
void peers_on_received(struct peers *peers, struct message *message);
void peers_on_worked(struct peers *peers, struct message *message);

/* One of these two must follow the others before the thread sleeps. The first gives the lone call,
 * if there is one and it is still alone, for the caller to answer and pass to peers_on_worked. */
struct message *peers_take_lone(struct peers *peers);
void peers_submit_lone(struct peers *peers);

void peers_on_loan_returned(struct peers *peers, struct link *loan);

/* Offers blocked peers their replies again, and says whether any took one. */
bool peers_retry_blocked(struct peers *peers);

/* Treats every peer as gone. Each is freed once its messages and its loans have come back. */
void peers_drop_all(struct peers *peers);
