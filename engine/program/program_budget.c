#include "engine/program/program_budget.h"

/* What every call may take without asking. --max-queued bounds how many do. */
#define FREE_BYTES (256 * KIB)

static bool take(struct arena_budget *arenas, size_t size_bytes)
{
    struct program_budget *budget = (struct program_budget *)arenas;
    const size_t allowed_bytes = FREE_BYTES + budget->charged_bytes;

    if (arenas->used_bytes + size_bytes <= allowed_bytes)
        return true;
    const size_t more_bytes = arenas->used_bytes + size_bytes - allowed_bytes;
    const bool is_charged = pool_charge_host(budget->pool, more_bytes, &budget->refusal);
    budget->charged_bytes += is_charged ? more_bytes : 0;
    budget->has_refused |=
        !is_charged || !transit_add(&budget->transit, budget->caller, more_bytes, &budget->refusal);
    return !budget->has_refused;
}

void program_budget_init(struct program_budget *budget, struct pool *pool,
                         const struct caller *caller)
{
    *budget = (struct program_budget){{take}, pool, caller};
}

void program_budget_end(struct program_budget *budget)
{
    if (budget->charged_bytes > 0)
        pool_refund_host(budget->pool, budget->charged_bytes);
    transit_clear(&budget->transit);
}
