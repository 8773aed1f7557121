/* The chains that have failed. A call that arrives after the failure must be cancelled just like
 * one that was already waiting, and ZeroMQ does not say when a peer has left, so the latest
 * failures of each namespace are remembered, within its share of --chains-kept. One thread at a
 * time. */
#pragma once

#include "server/auth/traffic.h"

struct chains {
    void *keys;           /* a tsearch tree */
    struct link failures; /* of all namespaces */
};

void chains_init(struct chains *chains);
void chains_clear(struct chains *chains);

/* `sequence` counts messages as they arrive. False if memory runs out. */
bool chains_fail(struct chains *chains, struct traffic *traffic, const char *key, int64_t sequence);
bool chains_failed_before(const struct chains *chains, const char *key, int64_t sequence);
