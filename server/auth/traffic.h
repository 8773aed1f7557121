/* What the transports keep for each namespace, so that none can crowd the others out. */
#pragma once

#include "engine/engine.h"

/* Lives as long as the service, even if its tokens are withdrawn. */
struct traffic {
    struct traffic *next;
    const char *name; /* NULL for the callers that have no token */
    int index;        /* 0 for those */
    struct name_space *space;
    struct share *share; /* the namespace's */
    unsigned last_load;  /* the latest reading of the token file that named it */

    struct link failed_chains; /* oldest first; the ZeroMQ socket's thread's */

    /* Guarded by the mutex of the ZeroMQ workers. */
    struct link messages;
    struct link turn; /* among the namespaces that have messages */
    int busy_workers;
};

/* Whom a request acts for. */
struct identity {
    struct traffic *traffic;
    struct caller caller;
};
