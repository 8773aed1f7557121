#include "engine/names/name_costs.h"

#include <stdio.h>

#include "core/device/shards.h"

static int64_t beyond_allowance(int64_t bytes)
{
    return MAX(bytes - (int64_t)FREE_NAMES * NAME_COST_BYTES, 0);
}

static int64_t memory_owed(const struct name_space *space, int64_t more_names)
{
    return beyond_allowance((space->share.held[LIMIT_ARRAYS] + more_names) * NAME_COST_BYTES);
}

static int64_t quota_change(const struct name_bill *bill, const struct name_space *space)
{
    return bill->array_bytes + beyond_allowance(space->name_padding_bytes + bill->padding_bytes) -
           beyond_allowance(space->name_padding_bytes);
}

static void count(struct name_bill *bill, const struct stored *stored, int64_t sign)
{
    const int64_t bytes = (int64_t)array_held_bytes(&stored->array);

    bill->names += sign;
    bill->array_bytes += sign * bytes;
    bill->padding_bytes += sign * MAX(NAME_COST_BYTES - bytes, 0);
}

void name_bill_add(struct name_bill *bill, const struct stored *added,
                   const struct stored *replaced)
{
    count(bill, added, 1);
    if (replaced)
        count(bill, replaced, -1);
}

static bool charge_quota(const struct name_bill *bill, const struct caller *caller,
                         struct error *err)
{
    if (caller_charge(caller, bill->quota_bytes, err))
        return true;
    if (bill->quota_bytes > bill->array_bytes)
        error_prefix(err, "among so many names, each counts as at least %d bytes, and ",
                     NAME_COST_BYTES);
    return false;
}

static bool charge_ledger(const struct name_bill *bill, struct pool *pool, struct error *err)
{
    if (bill->ledger_bytes == 0 || pool_charge_host(pool, (size_t)bill->ledger_bytes, err))
        return true;
    error_prefix(err, "each name after the first %d takes %d bytes, so ", FREE_NAMES,
                 NAME_COST_BYTES);
    return false;
}

bool name_bill_pay(struct name_bill *bill, struct pool *pool, const struct caller *caller,
                   struct error *err)
{
    struct name_space *space = caller->space;

    bill->quota_bytes = quota_change(bill, space);
    bill->ledger_bytes = memory_owed(space, bill->names) - memory_owed(space, 0);
    if (!charge_quota(bill, caller, err))
        return false;
    if (share_take(&space->share, LIMIT_ARRAYS, bill->names, err)) {
        if (charge_ledger(bill, pool, err)) {
            space->name_padding_bytes += bill->padding_bytes;
            space->name_ledger_bytes += bill->ledger_bytes;
            return true;
        }
        share_return(&space->share, LIMIT_ARRAYS, bill->names);
    }
    space->kept_bytes -= bill->quota_bytes;
    return false;
}

static void refund_ledger(struct pool *pool, struct name_space *space, int64_t bytes)
{
    if (bytes <= 0)
        return;
    space->name_ledger_bytes -= bytes;
    pool_refund_host(pool, (size_t)bytes);
}

void name_bill_refund(const struct name_bill *bill, struct pool *pool, struct name_space *space)
{
    space->kept_bytes -= bill->quota_bytes;
    space->name_padding_bytes -= bill->padding_bytes;
    share_return(&space->share, LIMIT_ARRAYS, bill->names);
    refund_ledger(pool, space, bill->ledger_bytes);
}

static void apply_unchecked(struct name_space *space, const struct stored *stored, int64_t sign)
{
    struct name_bill bill = {0};

    count(&bill, stored, sign);
    space->kept_bytes += quota_change(&bill, space);
    space->name_padding_bytes += bill.padding_bytes;
    share_force(&space->share, LIMIT_ARRAYS, bill.names);
}

void name_costs_release(struct pool *pool, struct name_space *space, const struct stored *stored)
{
    apply_unchecked(space, stored, -1);
    refund_ledger(pool, space, space->name_ledger_bytes - memory_owed(space, 0));
}

void name_costs_force(struct name_space *space, const struct stored *stored)
{
    apply_unchecked(space, stored, 1);
}

/* A directory can hold more names than the budget covers. They get at most half of what is free,
 * because a server with no main memory left could not serve them. */
void name_costs_charge_restored(struct engine *engine)
{
    struct pool *pool = engine->pool;
    int64_t room_bytes = (int64_t)((pool->host_budget_bytes - pool->host_used_bytes) / 2);
    int64_t uncharged_bytes = 0;
    char message[160];

    for (struct name_space *space = engine->spaces; space; space = space->next) {
        space->name_ledger_bytes = MIN(memory_owed(space, 0), room_bytes);
        room_bytes -= space->name_ledger_bytes;
        pool->host_used_bytes += (size_t)space->name_ledger_bytes;
        uncharged_bytes += memory_owed(space, 0) - space->name_ledger_bytes;
    }
    if (uncharged_bytes == 0)
        return;
    snprintf(message, sizeof message,
             "the names of persisted arrays take %zu bytes that are not counted in --host-memory; "
             "delete some or raise it",
             (size_t)uncharged_bytes);
    engine_notice(engine, message);
}
