#include "server/wire/charge.h"

/* Small requests skip the pool's mutex, and a full budget never refuses the `delete` that would
 * relieve it. The limits on connections and queued calls bound the sum of these allowances. */
#define ALLOWANCE_BYTES (256 * KIB)

bool charge_add(struct charge *charge, size_t size_bytes, struct error *err)
{
    const size_t used_bytes = charge->used_bytes + size_bytes;

    if (charge->pool && used_bytes > ALLOWANCE_BYTES) {
        if ((charge->caller &&
             !transit_add(&charge->transit, charge->caller,
                          used_bytes - MIN(used_bytes, (size_t)charge->transit.bytes), err)) ||
            !pool_charge_host(charge->pool, used_bytes - charge->charged_bytes, err))
            return false;
        charge->charged_bytes = used_bytes;
    }
    charge->used_bytes = used_bytes;
    return true;
}

void charge_clear(struct charge *charge)
{
    if (charge->charged_bytes > 0)
        pool_refund_host(charge->pool, charge->charged_bytes);
    transit_clear(&charge->transit);
    *charge = (struct charge){.pool = charge->pool, .caller = charge->caller};
}

static bool take(struct arena_budget *budget, size_t size_bytes)
{
    struct metering *metering = (struct metering *)budget;

    metering->has_refused =
        metering->has_refused ||
        !charge_add(metering->charge, metering->weight * size_bytes, &metering->refusal);
    return !metering->has_refused;
}

void metering_begin(struct metering *metering, struct arena *arena, struct charge *charge,
                    size_t weight)
{
    metering->budget = (struct arena_budget){take};
    metering->arena = arena;
    metering->charge = charge;
    metering->weight = weight;
    metering->has_refused = false;
    arena->budget = &metering->budget;
}

bool metering_end(struct metering *metering, struct error *err)
{
    metering->arena->budget = NULL;
    if (!metering->has_refused)
        return !metering->arena->exhausted || error_no_memory(err);
    metering->arena->exhausted = false;
    *err = metering->refusal;
    return false;
}
