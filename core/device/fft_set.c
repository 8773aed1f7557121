#include "core/device/fft_set.h"

#include <stdlib.h>
#include <string.h>

static struct fft_plan *find(const struct fft_set *set, const struct fft_key *key)
{
    for (int i = set->count - 1; i >= 0; i--)
        if (memcmp((const char *)&set->plans[i]->key, (const char *)key, sizeof *key) == 0)
            return set->plans[i];
    return NULL;
}

static bool hold(struct fft_set *set, struct fft_plan *plan, bool is_new, struct error *err)
{
    struct fft_plan **plans =
        realloc(set->plans, (size_t)(set->count + 1) * sizeof(struct fft_plan *));
    size_t *bytes = plan->charged ? set->charged_bytes : set->uncharged_bytes;

    if (!plans) {
        fft_plan_release(plan);
        return error_no_memory(err);
    }
    set->plans = plans;
    set->plans[set->count++] = plan;
    for (int i = 0; is_new && i < plan->key.device_count; i++)
        bytes[plan->key.devices[i]] += plan->slots[i].held_bytes;
    return true;
}

const struct fft_plan *fft_set_acquire(struct fft_set *set, const struct fft_request *request,
                                       struct error *err)
{
    struct fft_plan *held = find(set, &request->key);
    bool hit = false;

    if (held && (set->reuses || !held->charged))
        return held;
    struct fft_plan *plan = fft_plan_acquire(set->pool, request, set->is_unobserved, &hit, err);
    if (!plan)
        return NULL;
    set->outcome = hit && set->outcome != FFTS_MISSED ? FFTS_HIT : FFTS_MISSED;
    if (plan == held)
        fft_plan_release(plan);
    return plan == held || hold(set, plan, !hit, err) ? plan : NULL;
}

void fft_set_release(struct fft_set *set)
{
    if (set->count == 0)
        return;
    for (int i = 0; i < set->count; i++)
        fft_plan_release(set->plans[i]);
    free(set->plans);
    *set = (struct fft_set){set->pool, set->is_unobserved, .outcome = set->outcome};
}
