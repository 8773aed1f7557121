#include "core/graph/lowering/lowering.h"

#include <string.h>

#include "core/graph/storage.h"

/* A plan that is forecast to take no longer runs in the short lane. */
#define SHORT_PLAN_US 250.0
/* Up to this size, passing through the staging buffer on the lane's stream beats a second wait. */
#define MAX_STAGED_BYTES (128 * KIB)
enum { STAGING_ALIGNMENT = 64 };

struct schedule {
    struct lowering *lowering;
    struct slot *slots;
    size_t staged_bytes[POOL_MAX_DEVICES];
};

/* A slot that is both uploaded and fetched has one place for both. */
static bool stage(struct schedule *schedule, struct slot *slot)
{
    size_t *used = &schedule->staged_bytes[slot->device->index];

    if (slot->staging_offset == NOT_STAGED &&
        slot->size_bytes <= MIN(MAX_STAGED_BYTES, STAGING_BYTES - *used)) {
        slot->staging_offset = *used;
        *used += align_up(slot->size_bytes, STAGING_ALIGNMENT);
    }
    return slot->staging_offset != NOT_STAGED;
}

static bool is_upload(const struct schedule *schedule, const struct task *task)
{
    if (task->primitive != &primitive_move || schedule->lowering->mode != LOWER_WHOLE)
        return false;
    const struct slot *from = &schedule->slots[task->uses[0].slot],
                      *to = &schedule->slots[task_result_slot(task, 0)];
    struct window window = {task->views[0].shape};

    memcpy(window.strides, task->views[0].strides, sizeof window.strides);
    return from->home == SLOT_INPUT && !from->device && to->device && to->home != SLOT_INPUT &&
           window_is_dense(&window);
}

/* Uploads come first. With nothing else to do, they need no lease and so no staging buffer. */
static void hoist_uploads(struct schedule *schedule)
{
    struct lowering *lowering = schedule->lowering;
    const int count = lowering->tasks.count;
    bool has_more = false;
    int next = 0;

    for (int t = 0; t < count; t++)
        has_more |= !is_upload(schedule, &lowering->tasks.items[t]);
    GRAPH_LIST_FOR_EACH (task, lowering->tasks)
        if (is_upload(schedule, task))
            task->timing = has_more && stage(schedule, &schedule->slots[task_result_slot(task, 0)])
                               ? TASK_STAGED_UPLOAD
                               : TASK_EARLY_UPLOAD;
    struct task *sorted = lowering_keep(lowering, NULL, (size_t)count * sizeof *sorted);
    for (enum task_timing timing = TASK_EARLY_UPLOAD; sorted && timing <= TASK_PRESET; timing++)
        for (int t = 0; t < count; t++)
            if (MIN(lowering->tasks.items[t].timing, TASK_PRESET) == timing)
                sorted[next++] = lowering->tasks.items[t];
    if (sorted)
        lowering->tasks.items = sorted;
}

/* Main memory is slow to pin, and can be freed only once the device is done with it. */
static bool changes_host_memory(const struct schedule *schedule, int t, bool at_end)
{
    const struct task *task = &schedule->lowering->tasks.items[t];

    for (int i = 0; i < task->use_count; i++) {
        const struct slot *slot =
            task->uses[i].slot < 0 ? NULL : &schedule->slots[task->uses[i].slot];

        if (slot && !slot->device && slot->home != SLOT_INPUT && slot->use == SLOT_TEMPORARY &&
            (at_end ? slot->last_task : slot->first_task) == t)
            return true;
    }
    return false;
}

/* Returns the first task after which the leases are never returned. */
static int place_pauses(const struct schedule *schedule)
{
    struct lowering *lowering = schedule->lowering;
    bool is_long = lowering->graph->context->repeats;
    double stretches_us[POOL_MAX_DEVICES] = {0}, leased_us = 0;
    int last_pause = 0;

    for (int t = 0; t < lowering->tasks.count; t++) {
        struct task *task = &lowering->tasks.items[t];

        lowering->plan->cost_us += task->cost_us;
        if (task->timing == TASK_EARLY_UPLOAD)
            continue;
        task->drains = task->timing == TASK_BLOCKING || changes_host_memory(schedule, t, false) ||
                       (t > 0 && changes_host_memory(schedule, t - 1, true));
        double *stretch_us = &stretches_us[task->device ? task->device->index : 0];
        task->pauses = !task->drains && *stretch_us >= PLAN_STRETCH_US;
        if (task->pauses || task->drains)
            memset(stretches_us, 0, sizeof stretches_us);
        *stretch_us += task->cost_us;
        leased_us += task->cost_us;
        is_long |= task->timing == TASK_BLOCKING;
        if (task->pauses || task->drains)
            last_pause = t + (task->timing == TASK_BLOCKING);
    }
    lowering->plan->lane = lowering->mode == LOWER_WHOLE && !is_long && leased_us <= SHORT_PLAN_US
                               ? LANE_SHORT
                               : LANE_LONG;
    return last_pause;
}

static bool is_result(const struct task *task, int use)
{
    return use >= task->input_count && use < task->input_count + task->result_count;
}

static void stage_results(struct schedule *schedule)
{
    struct lowering *lowering = schedule->lowering;

    GRAPH_LIST_FOR_EACH (slot, lowering->slots)
        if (slot->use == SLOT_FETCHED && slot->device && slot->home != SLOT_INPUT &&
            slot->first_task >= 0 &&
            lowering->tasks.items[lowering->tasks.count - 1].timing != TASK_EARLY_UPLOAD)
            stage(schedule, slot);
}

/* An upload that is read in place has one reader, which is not to read it over and over. The passes
 * of a loop would each be one. */
static bool can_use_in_place(const struct schedule *schedule, int t, int use)
{
    const struct task *task = &schedule->lowering->tasks.items[t];
    const struct slot *slot = &schedule->slots[task->uses[use].slot];

    if (task->timing == TASK_STAGED_UPLOAD)
        return slot->use == SLOT_TEMPORARY && !schedule->lowering->graph->context->repeats;
    if (slot->use == SLOT_FETCHED)
        return task->primitive->may_write_to_host && is_result(task, use);
    return task->primitive->may_read_host && slot->last_task == t && !is_result(task, use) &&
           (!task->expr || (size_t)shape_count(&task->expr->shape) <= slot->size_bytes);
}

/* The staging buffer is the lease holder's, so kernels use it only after the last pause. */
static void spare_copies(const struct schedule *schedule, int last_pause)
{
    struct lowering *lowering = schedule->lowering;

    GRAPH_LIST_FOR_EACH (slot, lowering->slots)
        if (slot->staging_offset != NOT_STAGED && slot->first_task >= last_pause)
            slot->home = SLOT_IN_STAGING;
    for (int t = 0; t < lowering->tasks.count; t++)
        for (int i = 0; i < lowering->tasks.items[t].use_count; i++) {
            const int slot = lowering->tasks.items[t].uses[i].slot;

            if (slot >= 0 && schedule->slots[slot].home == SLOT_IN_STAGING &&
                !can_use_in_place(schedule, t, i))
                schedule->slots[slot].home = SLOT_UNUSED;
        }
}

static void find_presets(const struct schedule *schedule)
{
    for (int t = 0; t < schedule->lowering->tasks.count; t++) {
        struct task *task = &schedule->lowering->tasks.items[t];
        const struct slot *slot = &schedule->slots[task_result_slot(task, 0)];

        if (task->primitive == &primitive_store && slot->home == SLOT_IN_STAGING &&
            slot->first_task == t &&
            task->expr->nodes[task->expr->node_count - 1].op == EXPR_SCALAR &&
            shape_count(&task->expr->shape) == 1)
            task->timing = TASK_PRESET;
    }
}

void lowering_schedule(struct lowering *lowering)
{
    struct schedule schedule = {lowering, lowering->slots.items};

    if (!lowering->graph->failed)
        hoist_uploads(&schedule);
    if (lowering->graph->failed)
        return;
    lowering_order_devices(lowering);
    lowering_find_lifetimes(lowering);
    const int last_pause = place_pauses(&schedule);
    if (lowering->mode == LOWER_TILE)
        return;
    stage_results(&schedule);
    spare_copies(&schedule, last_pause);
    find_presets(&schedule);
}
