#include "engine/enqueue.h"

#include <string.h>

#include "core/transfer.h"
#include "engine/forecast.h"

/* Up to this size, passing through the mailbox on the compute stream beats a second wait. */
#define MAIL_MAX_BYTES (128 * KIB)

struct run {
    struct execution *execution;
    struct graph *graph;
    struct error *err;
    const struct backend *backend;
    device_set devices;
    bool leased;
    int64_t leased_at_us;
    size_t mail_bytes[POOL_MAX_DEVICES];
};

static bool allocate(struct run *run, struct slot *slot, struct backend_stream *stream)
{
    if (slot->allocated || slot->size_bytes == 0)
        return true;
    slot->data = run->backend->alloc(stream, slot->size_bytes, run->err);
    slot->allocated = slot->data != NULL;
    return slot->allocated;
}

void slot_free(struct slot *slot)
{
    if (slot->allocated)
        slot->device->backend->free(slot->device->compute, slot->data, slot->size_bytes);
    slot->allocated = false;
}

/* Gives the slot a place in its device's mailbox, if it is small and there is room. */
static bool find_mail(struct run *run, struct slot *slot)
{
    size_t *used = &run->mail_bytes[slot->device->index];

    slot->mail = NULL;
    if (!run->graph->tasks || slot->size_bytes > MIN(MAIL_MAX_BYTES, MAILBOX_BYTES - *used))
        return false;
    slot->mail = slot->device->mailbox + *used;
    *used += align_up(slot->size_bytes, 256);
    return true;
}

static char *host_data(const struct slot *slot)
{
    return slot->buffer ? slot->buffer->data : (char *)slot->bytes;
}

static bool upload(struct run *run, struct slot *slot)
{
    struct device *device = slot->device;
    const struct slot *origin = slot->origin;

    if (!allocate(run, slot, device->upload))
        return false;
    if (!origin->buffer || origin->buffer->place != PLACE_PAGE_LOCKED)
        return transfer_upload(device, slot->data, host_data(origin), slot->size_bytes, run->err);
    const struct copy_job job = copy_flat(slot->data, host_data(origin), slot->size_bytes);
    return run->backend->copy(device->upload, &job, run->err);
}

/* Large inputs travel before the leases are taken, while other calls compute. */
static bool load_inputs(struct run *run)
{
    device_set uploading = 0;
    bool ok = true;

    for (struct slot *slot = run->graph->slots; ok && slot; slot = slot->next) {
        if (slot->needed && !slot_is_new(slot))
            slot->data = host_data(slot);
        if (!slot->needed || !slot->origin || slot->size_bytes == 0 || find_mail(run, slot))
            continue;
        uploading |= device_bit(slot->device);
        ok = upload(run, slot);
    }
    POOL_FOR_EACH (device, run->graph->pool, uploading)
        ok &= transfer_finish_uploads(device, run->err);
    return ok;
}

static bool keep_waiting(void *context)
{
    const struct run *run = context;

    return request_is_wanted(run->execution->request, run->err);
}

static bool take_leases(struct run *run)
{
    const int64_t asked_us = monotonic_us();
    device_set taken = 0;

    if (run->leased)
        return true;
    POOL_FOR_EACH (device, run->graph->pool, run->devices) {
        const struct lease_claim claim = {&run->graph->lease_accounts_us[device->index],
                                          keep_waiting, run};

        if (!lease_take(&device->lease, &claim))
            break;
        taken |= device_bit(device);
    }
    run->leased = taken == run->devices;
    POOL_FOR_EACH (device, run->graph->pool, run->leased ? 0 : taken)
        lease_return(&device->lease);
    run->leased_at_us = monotonic_us();
    run->execution->queue_us += run->leased_at_us - asked_us;
    return run->leased;
}

static void return_leases(struct run *run)
{
    POOL_FOR_EACH (device, run->graph->pool, run->leased ? run->devices : 0)
        lease_return(&device->lease);
    run->leased = false;
}

static bool synchronise(struct run *run, struct error *err)
{
    bool ok = true;

    if (!run->leased)
        return true;
    POOL_FOR_EACH (device, run->graph->pool, run->devices)
        ok &= run->backend->stream_sync(device->compute, err);
    run->execution->run_us += monotonic_us() - run->leased_at_us;
    return ok;
}

static bool copy_on_compute(struct run *run, struct slot *slot, void *to, const void *from)
{
    const struct copy_job job = copy_flat(to, from, slot->size_bytes);

    return run->backend->copy(slot->device->compute, &job, run->err);
}

static bool post_inputs(struct run *run)
{
    for (struct slot *slot = run->graph->slots; slot; slot = slot->next) {
        if (!slot->needed || !slot->origin || !slot->mail)
            continue;
        memcpy(slot->mail, host_data(slot->origin), slot->size_bytes);
        if (!allocate(run, slot, slot->device->compute) ||
            !copy_on_compute(run, slot, slot->data, slot->mail))
            return false;
        slot->mail = NULL;
    }
    return true;
}

static bool order(struct run *run, struct device *first, struct device *then)
{
    return run->backend->event_record(first->handover, first->compute, run->err) &&
           run->backend->stream_wait(then->compute, first->handover, run->err);
}

static bool run_blocking(struct run *run, struct task *task)
{
    const bool ok = synchronise(run, run->err);

    return_leases(run);
    const int64_t started_us = monotonic_us();
    const bool done = ok && task->run(task, run->err);
    run->execution->run_us += monotonic_us() - started_us;
    return done;
}

/* A task runs after what the other devices have done to its slots, and before what they do next. */
static bool run_enqueued(struct run *run, struct task *task, device_set others)
{
    bool ok = true;

    POOL_FOR_EACH (other, run->graph->pool, others)
        ok = ok && order(run, other, task->device);
    ok = ok && task->run(task, run->err);
    POOL_FOR_EACH (other, run->graph->pool, others)
        ok = ok && order(run, task->device, other);
    return ok;
}

/* This saves a launch that clears the status, and a copy that fetches it. It is for the last task
 * only, since a later one might return the lease. */
static bool post_status(struct run *run, const struct task *task, struct slot *slot)
{
    const int64_t status = STATUS_OK;

    if (!slot->is_rare_status || slot->fate != SLOT_FETCHED || task->next || !find_mail(run, slot))
        return false;
    slot->data = memcpy(slot->mail, &status, sizeof status);
    return true;
}

static bool run_task(struct run *run, struct task *task)
{
    struct launch *launch = &task->launch;
    device_set others = 0;

    if (!take_leases(run))
        return false;
    run->execution->has_begun = true;
    for (int i = 0; i < task->slot_count; i++) {
        struct slot *slot = task->slots[i];

        others |= slot->device == task->device ? 0 : device_bit(slot->device);
        if (slot_is_new(slot) && !post_status(run, task, slot) &&
            !allocate(run, slot, slot->device->compute))
            return false;
    }
    struct slot scratch = {.device = task->device, .size_bytes = launch->scratch_bytes};
    if (!allocate(run, &scratch, task->device->compute))
        return false;
    launch->stream = task->device->compute;
    launch->scratch = scratch.data;
    const bool ok = task->blocking ? run_blocking(run, task) : run_enqueued(run, task, others);
    slot_free(&scratch);
    if (!ok) {
        run->graph->step = task->step;
        return false;
    }
    for (int i = 0; i < task->slot_count; i++)
        if (slot_ends_with(task->slots[i], task))
            slot_free(task->slots[i]);
    return true;
}

static bool post_results(struct run *run)
{
    for (struct slot *slot = run->graph->slots; slot; slot = slot->next) {
        if (!slot->allocated || slot->fate != SLOT_FETCHED || !find_mail(run, slot))
            continue;
        if (!take_leases(run) || !copy_on_compute(run, slot, slot->mail, slot->data))
            return false;
    }
    return true;
}

static bool collect_results(struct run *run)
{
    for (struct slot *slot = run->graph->slots; slot; slot = slot->next) {
        if (!slot->mail)
            continue;
        void *bytes = arena_alloc(run->execution->request->arena, slot->size_bytes);
        if (!bytes)
            return error_no_memory(run->err);
        slot->bytes = memcpy(bytes, slot->mail, slot->size_bytes);
        slot->mail = NULL;
    }
    return true;
}

bool enqueue_graph(struct execution *execution, device_set devices)
{
    struct graph *graph = execution->graph;
    struct run run = {execution, graph, graph->err, graph->pool->backend, devices};
    struct error later;

    if (!load_inputs(&run))
        return false;
    if (!graph->tasks)
        return true;
    bool ok = take_leases(&run) && post_inputs(&run);
    for (struct task *task = graph->tasks; ok && task; task = task->next)
        ok = run_task(&run, task);
    ok = ok && post_results(&run);
    ok = synchronise(&run, ok ? run.err : &later) && ok && collect_results(&run);
    return_leases(&run);
    return ok;
}
