#include "core/graph/plan.h"

#include <stdalign.h>
#include <stdlib.h>

struct plan *plan_retain(struct plan *plan)
{
    plan->references++;
    return plan;
}

void plan_release(void *object)
{
    struct plan *plan = object;

    if (!plan || --plan->references > 0)
        return;
    for (int i = 0; i < plan->task_count; i++)
        plan->pool->backend->launch_release(&plan->tasks[i].launch);
    arena_clear(&plan->arena);
    arena_clear(&plan->retained);
    free(plan);
}

size_t plan_size_bytes(const struct plan *plan)
{
    return sizeof *plan + plan->arena.size_bytes + plan->retained.size_bytes;
}

size_t plan_peak_bytes(const struct plan *plan)
{
    size_t most = 0;

    POOL_FOR_EACH (device, plan->pool, plan->devices)
        most = MAX(most, plan->peak_bytes[device->index]);
    return most;
}

/* A slot without memory, as all are while preparing, has an aligned address that is never read. */
char *slot_use_address(struct slot_use use, char *const *addresses)
{
    static alignas(SLOT_ALIGNMENT) char nowhere[SLOT_ALIGNMENT];

    if (use.slot < 0)
        return NULL;
    return (addresses && addresses[use.slot] ? addresses[use.slot] : nowhere) + use.offset_bytes;
}

static void bind_expression(struct expr *expr, const struct task *task,
                            const struct task_bindings *bindings)
{
    const struct slot_use *uses = task->uses + task->input_count + task->result_count;

    *expr = *task->expr;
    for (int i = 0; i < expr->input_count; i++)
        expr->inputs[i].data = slot_use_address(*uses++, bindings->addresses);
    for (int i = 0; i < expr->table_count; i++)
        expr->tables[i].data = slot_use_address(*uses++, bindings->addresses);
    for (int i = 0; bindings->parameters && i < expr->scalar_count; i++)
        if (task->parameters[i] >= 0)
            expr->scalars[i] = bindings->parameters[task->parameters[i]];
}

bool task_invoke(const struct plan *plan, const struct task *task,
                 const struct task_bindings *bindings, struct launch *launch, struct error *err)
{
    struct view *views = bindings->views;
    struct expr expr;
    struct invocation invocation = {
        .launch = *launch,
        .backend = plan->pool->backend,
        .device = task->device,
        .params = task->params,
        .expr = task->expr ? &expr : NULL,
        .inputs = views,
        .results = views + task->input_count,
        .input_count = task->input_count,
        .result_count = task->result_count,
        .is_capped = plan->is_capped,
        .ffts = bindings->ffts,
        .services = bindings->services,
    };

    if (task->expr)
        bind_expression(&expr, task, bindings);
    for (int i = 0; i < task->input_count + task->result_count; i++) {
        if (task->uses[i].slot >= 0)
            views[i] = task->views[i];
        views[i].data = slot_use_address(task->uses[i], bindings->addresses);
    }
    const bool ok = task->primitive->launch(&invocation, err);
    *launch = invocation.launch;
    return ok;
}
