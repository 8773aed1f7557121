#include "engine/groups/comm_memory.h"

/* A budget that the charge would take more of is a small part of its GPU, which has room besides.
 */
enum { BUDGET_FRACTION = 16 };

bool comm_memory_charge(struct scheduler *scheduler, const struct device_list *devices,
                        int world_size, size_t *bytes, const struct request *request,
                        struct error *err)
{
    struct pool *pool = devices->items[0]->pool;
    const size_t held_bytes = world_size > 1 && pool->backend->comm_held_bytes
                                  ? pool->backend->comm_held_bytes(devices->count)
                                  : 0;
    struct claim claim = {0};

    for (int i = 0; i < devices->count; i++) {
        const struct device *device = devices->items[i];

        bytes[i] = MIN(held_bytes, device->ledger.budget_bytes / BUDGET_FRACTION);
        claim.bytes[device->index] = bytes[i];
        claim.devices |= device_bit(device);
    }
    if (held_bytes == 0)
        return true;
    if (!scheduler_reserve(scheduler, &claim, request, err)) {
        error_prefix(err, "no room for the group's communicators: ");
        return false;
    }
    pthread_mutex_lock(&pool->mutex);
    for (int i = 0; i < devices->count; i++) {
        devices->items[i]->ledger.reserved_bytes -= bytes[i];
        devices->items[i]->ledger.plan_bytes += bytes[i];
    }
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
    return true;
}

void comm_memory_refund(const struct device_list *devices, size_t *bytes)
{
    struct pool *pool = devices->items[0]->pool;

    pthread_mutex_lock(&pool->mutex);
    for (int i = 0; i < devices->count; i++) {
        devices->items[i]->ledger.plan_bytes -= bytes[i];
        bytes[i] = 0;
    }
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
}
