#include "engine/base/request.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

void request_limit_time(struct request *request, int64_t timeout_ms)
{
    const int64_t deadline_us = monotonic_us() + MIN(timeout_ms, INT64_MAX / 2000) * 1000;

    if (!request->deadline_us || deadline_us < request->deadline_us)
        request->deadline_us = deadline_us;
}

static bool refuse_cancelled(struct error *err)
{
    return error_set(err, ERROR_CANCELLED, NULL,
                     "the call was cancelled: by its client, or because the server is stopping");
}

bool request_is_wanted(const struct request *request, struct error *err)
{
    if (request->deadline_us && monotonic_us() > request->deadline_us)
        return error_set(err, ERROR_TIMEOUT, "timeout_ms",
                         "the call ran out of time: its timeout_ms, or without one the server's "
                         "--call-timeout or --group-wait");
    return !request->is_abandoned || !request->is_abandoned(request->context) ||
           refuse_cancelled(err);
}

bool request_commit(const struct request *request, struct error *err)
{
    int open = COMMITMENT_OPEN;

    return request_is_wanted(request, err) &&
           (!request->commitment ||
            atomic_compare_exchange_strong(request->commitment, &open, COMMITMENT_MADE) ||
            refuse_cancelled(err));
}

bool random_id(char id[RANDOM_ID_BYTES], struct error *err)
{
    uint64_t bits[2];

    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        return error_set(err, ERROR_INTERNAL, NULL, "the system has no random numbers for an id");
    snprintf(id, RANDOM_ID_BYTES, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return true;
}
