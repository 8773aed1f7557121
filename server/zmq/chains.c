#include "server/zmq/chains.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"
#include "server/zmq/queue.h"

struct failure {
    struct link link, traffic_link;
    struct traffic *traffic;
    const char *key; /* stored behind this struct */
    int64_t sequence;
};

static int compare_failures(const void *a, const void *b)
{
    return strcmp(((const struct failure *)a)->key, ((const struct failure *)b)->key);
}

static struct failure *find_failure(const struct chains *chains, const char *key)
{
    struct failure *const *found =
        tfind(&(struct failure){.key = key}, &chains->keys, compare_failures);

    return found ? *found : NULL;
}

static void forget(struct chains *chains, struct failure *failure)
{
    link_remove(&failure->link);
    link_remove(&failure->traffic_link);
    tdelete(failure, &chains->keys, compare_failures);
    share_return(failure->traffic->share, LIMIT_CHAINS, 1);
    free(failure);
}

void chains_init(struct chains *chains)
{
    *chains = (struct chains){0};
    link_init(&chains->failures);
}

void chains_clear(struct chains *chains)
{
    for (struct link *link; (link = list_pop(&chains->failures));)
        forget(chains, LINK_OWNER(link, struct failure, link));
}

bool chains_fail(struct chains *chains, struct traffic *traffic, const char *key, int64_t sequence)
{
    struct failure *failure = find_failure(chains, key);
    const size_t key_bytes = strlen(key) + 1;

    if (failure) {
        failure->sequence = MIN(failure->sequence, sequence);
        return true;
    }
    failure = malloc(sizeof *failure + key_bytes);
    if (!failure)
        return false;
    *failure = (struct failure){
        .traffic = traffic, .key = memcpy(failure + 1, key, key_bytes), .sequence = sequence};
    if (!tsearch(failure, &chains->keys, compare_failures)) {
        free(failure);
        return false;
    }
    list_append(&chains->failures, &failure->link);
    list_append(&traffic->failed_chains, &failure->traffic_link);
    const bool has_room = share_check(traffic->share, LIMIT_CHAINS, 1, &(struct error){0});
    share_force(traffic->share, LIMIT_CHAINS, 1);
    if (!has_room)
        forget(chains, LINK_OWNER(traffic->failed_chains.next, struct failure, traffic_link));
    return true;
}

bool chains_failed_before(const struct chains *chains, const char *key, int64_t sequence)
{
    const struct failure *failure = find_failure(chains, key);

    return failure && failure->sequence < sequence;
}
