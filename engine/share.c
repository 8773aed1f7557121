#include "engine/share.h"

#include <inttypes.h>

#include "core/util.h"

static const struct {
    enum error_code code;
    const char *param, *things, *advice;
} refusals[LIMIT_COUNT] = {
    [LIMIT_CONNECTIONS] = {ERROR_OVERLOADED, NULL, "connections",
                           "retry later or raise --max-connections"},
    [LIMIT_CALLS] = {ERROR_OVERLOADED, NULL, "queued calls", "retry later or raise --max-queued"},
    [LIMIT_ARRAYS] = {ERROR_TOO_LARGE, "out", "arrays", "delete some or raise --max-arrays"},
    [LIMIT_UPLOADS] = {ERROR_OVERLOADED, NULL, "open uploads",
                       "commit or abort some, or raise --max-uploads"},
    [LIMIT_JOBS] = {ERROR_OVERLOADED, NULL, "unfinished jobs", "retry later or raise --max-jobs"},
    [LIMIT_KEPT_JOBS] = {ERROR_OVERLOADED, NULL, "finished jobs",
                         "delete some or raise --jobs-kept"},
};

static bool refuse(enum limit limit, int64_t most, int64_t held, int64_t equal, struct error *err)
{
    if (equal == most)
        return error_set(err, refusals[limit].code, refusals[limit].param,
                         "the server holds at most %" PRId64 " %s; %s", most,
                         refusals[limit].things, refusals[limit].advice);
    return error_set(err, refusals[limit].code, refusals[limit].param,
                     "the server holds at most %" PRId64 " %s, and this namespace has %" PRId64
                     " where its share is %" PRId64 "; %s",
                     most, refusals[limit].things, held, equal, refusals[limit].advice);
}

bool share_take(struct share *share, enum limit limit, int64_t amount, struct error *err)
{
    struct shared_limits *limits = share->limits;
    const int64_t most = limits->most[limit], equal = divide_up(most, limits->namespace_count);

    pthread_mutex_lock(&limits->mutex);
    const int64_t held = share->held[limit];
    const bool fits = amount <= 0 || amount <= most - limits->used[limit] || amount <= equal - held;
    if (fits) {
        limits->used[limit] += amount;
        share->held[limit] += amount;
    }
    pthread_mutex_unlock(&limits->mutex);
    return fits || refuse(limit, most, held, equal, err);
}

void share_force(struct share *share, enum limit limit, int64_t amount)
{
    share->limits->used[limit] += amount;
    share->held[limit] += amount;
}

void share_return(struct share *share, enum limit limit, int64_t amount)
{
    share_force(share, limit, -amount);
}
