#include "engine/run/leases.h"

#include "engine/base/namespace.h"

struct waiting {
    const struct request *request;
    struct error *err;
};

static bool keep_waiting(void *context)
{
    const struct waiting *waiting = context;

    return request_is_wanted(waiting->request, waiting->err);
}

bool leases_take(struct leases *leases, struct error *err)
{
    struct waiting waiting = {leases->execution->request, err};
    int64_t *accounts_us = waiting.request->caller.space->lease_us[leases->lane];
    device_set taken = 0;

    if (leases->are_held)
        return true;
    POOL_FOR_EACH (device, leases->execution->context.pool, leases->devices) {
        const struct lease_claim claim = {&accounts_us[device->index], keep_waiting, &waiting};

        if (!lease_take(&device->lanes[leases->lane].lease, &claim))
            break;
        taken |= device_bit(device);
    }
    leases->are_held = taken == leases->devices;
    POOL_FOR_EACH (device, leases->execution->context.pool, leases->are_held ? 0 : taken)
        lease_return(&device->lanes[leases->lane].lease);
    return leases->are_held;
}

void leases_return(struct leases *leases)
{
    POOL_FOR_EACH (device, leases->execution->context.pool, leases->are_held ? leases->devices : 0)
        lease_return(&device->lanes[leases->lane].lease);
    leases->are_held = false;
}

bool leases_are_wanted(const struct leases *leases)
{
    POOL_FOR_EACH (device, leases->execution->context.pool, leases->devices)
        if (lease_is_wanted(&device->lanes[leases->lane].lease))
            return true;
    return false;
}
