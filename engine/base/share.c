#include "engine/base/share.h"

#include <inttypes.h>

#include "core/base/util.h"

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
    [LIMIT_TIMED_CALLS] = {ERROR_OVERLOADED, NULL, "running calls with timeout_ms",
                           "retry later or raise --max-timed-calls"},
    [LIMIT_KEPT_JOBS] = {ERROR_OVERLOADED, NULL, "finished jobs", "raise --jobs-kept"},
    [LIMIT_JOB_BYTES] = {ERROR_OVERLOADED, NULL, "bytes of jobs' arguments and results",
                         "delete finished jobs, keep results with \"out\", or raise --job-memory"},
    [LIMIT_TRANSIT_BYTES] = {ERROR_OVERLOADED, NULL, "bytes of requests and unread replies",
                             "read replies, send less at a time, or raise --transit-memory"},
    [LIMIT_CHAINS] = {ERROR_OVERLOADED, NULL, "failed chains", "raise --chains-kept"},
    [LIMIT_FUNCTIONS] = {ERROR_TOO_LARGE, NULL, "functions",
                         "delete some or raise --max-functions"},
    [LIMIT_FUNCTION_BYTES] =
        {ERROR_TOO_LARGE, NULL, "bytes of functions",
         "delete some, keep large constants as arrays, or raise --function-memory"},
    [LIMIT_WATCHERS] = {ERROR_OVERLOADED, "after", "calls that wait for a change",
                        "retry later or raise --max-watchers"},
    [LIMIT_PIPELINES] = {ERROR_OVERLOADED, NULL, "pipelines",
                         "close some or raise --max-pipelines"},
    [LIMIT_REGIONS] = {ERROR_OVERLOADED, NULL, "regions", "close some or raise --max-regions"},
};

bool share_check(const struct share *share, enum limit limit, int64_t amount, struct error *err)
{
    const struct shared_limits *limits = share->limits;
    const int64_t most = limits->most[limit], held = share->held[limit];

    if (amount <= 0 || amount <= most - limits->used[limit])
        return true;
    const int64_t equal = divide_up(most, limits->namespace_count);
    if (amount <= equal - held)
        return true;
    /* Retrying is of no use for what is larger than the whole limit. */
    return error_set(
        err, amount > most ? ERROR_TOO_LARGE : refusals[limit].code, refusals[limit].param,
        "the server holds at most %" PRId64 " %s, and this namespace, which has %" PRId64
        " and is sure of %" PRId64 ", needs %" PRId64 " more; %s",
        most, refusals[limit].things, held, equal, amount, refusals[limit].advice);
}

bool share_take(struct share *share, enum limit limit, int64_t amount, struct error *err)
{
    pthread_mutex_lock(&share->limits->mutex);
    const bool fits = share_check(share, limit, amount, err);
    if (fits)
        share_force(share, limit, amount);
    pthread_mutex_unlock(&share->limits->mutex);
    return fits;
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
