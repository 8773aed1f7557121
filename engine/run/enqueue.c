#include "engine/run/enqueue.h"

static bool signal_from(const struct plan *plan, const struct device *device, struct error *err)
{
    const struct lane *lane = &device->lanes[plan->lane];

    return plan->pool->backend->event_record(lane->handover, lane->stream, err);
}

/* A device may have signalled again since, which only makes this wait for more. */
static bool wait_for(const struct plan *plan, const struct device *first, const struct device *then,
                     struct error *err)
{
    return plan->pool->backend->stream_wait(then->lanes[plan->lane].stream,
                                            first->lanes[plan->lane].handover, err);
}

/* Lets the other devices of a task go on once it is done. */
static bool hand_back(const struct plan *plan, const struct task *task, const struct device *device,
                      struct error *err)
{
    bool ok = !task->others || signal_from(plan, device, err);

    POOL_FOR_EACH (other, plan->pool, task->others)
        ok = ok && wait_for(plan, device, other, err);
    return ok;
}

/* All signals come first, so that none includes a wait for another. */
static bool end_burst(const struct plan *plan, const struct task *last, struct error *err)
{
    device_set receivers = 0, senders[POOL_MAX_DEVICES] = {0};
    bool ok = true;

    for (const struct task *task = last; task->burst_end == last->burst_end; task--) {
        receivers |= device_bit(task->device);
        senders[task->device->index] |= task->others;
    }
    POOL_FOR_EACH (receiver, plan->pool, receivers)
        ok = ok && signal_from(plan, receiver, err);
    POOL_FOR_EACH (receiver, plan->pool, receivers)
        POOL_FOR_EACH (sender, plan->pool, senders[receiver->index])
            ok = ok && wait_for(plan, receiver, sender, err);
    return ok;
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
        ok = ok && (task->is_signalled || signal_from(plan, other, err)) &&
             wait_for(plan, other, device, err);
    ok = ok && enqueue_task_on(device->lanes[plan->lane].stream, plan, task, bindings, err) &&
         (!task->signals || signal_from(plan, device, err));
    if (!task->burst_end || !task->device)
        return ok && hand_back(plan, task, device, err);
    return ok && (task != &plan->tasks[task->burst_end] || end_burst(plan, task, err));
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
