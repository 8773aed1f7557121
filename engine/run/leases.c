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

static int64_t *account_of(const struct leases *leases, const struct device *device)
{
    return &leases->execution->request->caller.space->lease_us[leases->lane][device->index];
}

bool leases_take(struct leases *leases, struct error *err)
{
    struct waiting waiting = {leases->execution->request, err};
    device_set taken = 0;

    if (leases->are_held)
        return true;
    POOL_FOR_EACH (device, leases->execution->context.pool, leases->devices) {
        const struct lease_claim claim = {account_of(leases, device), keep_waiting, &waiting};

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

void leases_charge(const struct leases *leases, int64_t time_us)
{
    POOL_FOR_EACH (device, leases->execution->context.pool, leases->devices)
        lease_charge(&device->lanes[leases->lane].lease, account_of(leases, device), time_us);
}

bool leases_are_wanted(const struct leases *leases)
{
    POOL_FOR_EACH (device, leases->execution->context.pool, leases->devices)
        if (lease_is_wanted(&device->lanes[leases->lane].lease))
            return true;
    return false;
}
