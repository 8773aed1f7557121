#include "engine/name_costs.h"

#include <stdio.h>

static int64_t beyond_allowance(int64_t bytes)
{
    return MAX(bytes - (int64_t)FREE_NAMES * NAME_COST_BYTES, 0);
}

static int64_t memory_owed(const struct tenant *tenant, int64_t more_names)
{
    return beyond_allowance((tenant->share.held[LIMIT_ARRAYS] + more_names) * NAME_COST_BYTES);
}

static int64_t quota_change(const struct name_bill *bill, const struct tenant *tenant)
{
    return bill->array_bytes + beyond_allowance(tenant->name_padding_bytes + bill->padding_bytes) -
           beyond_allowance(tenant->name_padding_bytes);
}

static void count(struct name_bill *bill, const struct stored *stored, int64_t sign)
{
    const int64_t bytes = (int64_t)shape_bytes(&stored->array.shape, stored->array.dtype);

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
    struct tenant *tenant = caller->tenant;

    bill->quota_bytes = quota_change(bill, tenant);
    bill->ledger_bytes = memory_owed(tenant, bill->names) - memory_owed(tenant, 0);
    if (!charge_quota(bill, caller, err))
        return false;
    if (share_take(&tenant->share, LIMIT_ARRAYS, bill->names, err)) {
        if (charge_ledger(bill, pool, err)) {
            tenant->name_padding_bytes += bill->padding_bytes;
            tenant->name_ledger_bytes += bill->ledger_bytes;
            return true;
        }
        share_return(&tenant->share, LIMIT_ARRAYS, bill->names);
    }
    tenant->kept_bytes -= bill->quota_bytes;
    return false;
}

static void refund_ledger(struct pool *pool, struct tenant *tenant, int64_t bytes)
{
    if (bytes <= 0)
        return;
    tenant->name_ledger_bytes -= bytes;
    pool_refund_host(pool, (size_t)bytes);
}

void name_bill_refund(const struct name_bill *bill, struct pool *pool, struct tenant *tenant)
{
    tenant->kept_bytes -= bill->quota_bytes;
    tenant->name_padding_bytes -= bill->padding_bytes;
    share_return(&tenant->share, LIMIT_ARRAYS, bill->names);
    refund_ledger(pool, tenant, bill->ledger_bytes);
}

static void apply_unchecked(struct tenant *tenant, const struct stored *stored, int64_t sign)
{
    struct name_bill bill = {0};

    count(&bill, stored, sign);
    tenant->kept_bytes += quota_change(&bill, tenant);
    tenant->name_padding_bytes += bill.padding_bytes;
    share_force(&tenant->share, LIMIT_ARRAYS, bill.names);
}

void name_costs_release(struct pool *pool, struct tenant *tenant, const struct stored *stored)
{
    apply_unchecked(tenant, stored, -1);
    refund_ledger(pool, tenant, tenant->name_ledger_bytes - memory_owed(tenant, 0));
}

void name_costs_force(struct tenant *tenant, const struct stored *stored)
{
    apply_unchecked(tenant, stored, 1);
}

/* A directory can hold more names than the budget covers. They get at most half of what is free,
 * because a server with no main memory left could not serve them. */
void name_costs_charge_restored(struct engine *engine)
{
    struct pool *pool = engine->pool;
    int64_t room_bytes = (int64_t)((pool->host_budget_bytes - pool->host_used_bytes) / 2);
    int64_t uncharged_bytes = 0;
    char message[160];

    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->next) {
        tenant->name_ledger_bytes = MIN(memory_owed(tenant, 0), room_bytes);
        room_bytes -= tenant->name_ledger_bytes;
        pool->host_used_bytes += (size_t)tenant->name_ledger_bytes;
        uncharged_bytes += memory_owed(tenant, 0) - tenant->name_ledger_bytes;
    }
    if (uncharged_bytes == 0)
        return;
    snprintf(message, sizeof message,
             "the names of persisted arrays take %zu bytes that are not counted in --host-memory; "
             "delete some or raise it",
             (size_t)uncharged_bytes);
    engine_notice(engine, message);
}
