/* The tokens in force. Any thread may call, but only one may load. */
#pragma once

#include <pthread.h>

#include "server/auth/traffic.h"

enum { AUTH_DIGEST_BYTES = 32 };

struct auth {
    struct engine *engine;
    const char *path;       /* NULL without --tokens */
    struct caller everyone; /* whom requests act for in that case */
    struct traffic
        anonymous;         /* those without a token; the other namespaces follow it, newest first */
    void *traffic_by_name; /* a tsearch tree of those others */
    unsigned load_count;
    unsigned char key[AUTH_DIGEST_BYTES];

    pthread_mutex_t mutex; /* guards these two */
    struct grant *grants;  /* sorted by digest */
    size_t grant_count;
};

/* The engine and the path are borrowed. No token is valid before auth_load. */
void auth_init(struct auth *auth, struct engine *engine, const char *path, struct caller everyone);
void auth_destroy(struct auth *auth);

/* Reads the file, if there is one. A failure leaves the tokens as they were. */
bool auth_load(struct auth *auth, struct error *err);

/* `token` may be NULL, and `how` then says how to send one. `identity` starts with the
 * anonymous namespace, and a failure leaves it so. */
bool auth_identify(struct auth *auth, const char *token, const char *how, struct identity *identity,
                   struct error *err);
