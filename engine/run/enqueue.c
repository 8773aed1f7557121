#include "engine/run/enqueue.h"

static bool order(const struct plan *plan, const struct device *first, const struct device *then,
                  struct error *err)
{
    const struct backend *backend = plan->pool->backend;
    const struct lane *lane = &first->lanes[plan->lane];

    return backend->event_record(lane->handover, lane->stream, err) &&
           backend->stream_wait(then->lanes[plan->lane].stream, lane->handover, err);
}

bool enqueue_task_on(struct backend_stream *stream, const struct plan *plan,
                     const struct task *task, const struct task_bindings *bindings,
                     struct error *err)
{
    struct launch launch = task->launch;

    launch.stream = stream;
    launch.scratch = slot_use_address(*task_scratch(task), bindings->addresses);
    launch.borrows_kernel = true;
    const bool ok = task_invoke(plan, task, bindings, &launch, err);
    plan->pool->backend->launch_release(&launch);
    return ok;
}

bool enqueue_task(const struct plan *plan, const struct task *task,
                  const struct task_bindings *bindings, struct error *err)
{
    /* A task of the host needs a stream only to show that it is not being prepared. */
    const struct device *device = task->device ? task->device : plan->pool->devices;
    bool ok = true;

    POOL_FOR_EACH (other, plan->pool, task->others)
        ok = ok && order(plan, other, device, err);
    ok = ok && enqueue_task_on(device->lanes[plan->lane].stream, plan, task, bindings, err);
    POOL_FOR_EACH (other, plan->pool, task->others)
        ok = ok && order(plan, device, other, err);
    return ok;
}

const struct fft_plan **enqueue_find_ffts(const struct plan *plan, struct graph *graph)
{
    const struct fft_plan **ffts =
        graph_alloc(graph, (size_t)plan->fft_count * sizeof(struct fft_plan *));

    for (int i = 0; !graph->failed && i < plan->fft_count; i++) {
        ffts[i] = fft_set_acquire(graph->context->ffts, &plan->ffts[i], graph->err);
        graph_require(graph, ffts[i] != NULL);
    }
    return ffts;
}
