/* A run makes one block on each device, for all the temporaries, and one allocation for each
 * result. Temporaries whose lifetimes do not overlap share memory, with each other and with the
 * results. */
#include "core/graph/lowering/lowering.h"

#include <string.h>

/* Small slots are placed apart, so that none of them breaks up a hole that a large one could use.
 * So is what stays on the device while a tiling takes the rest of the room.
 */
enum { SMALL_FRACTION = 16, MAX_LENDERS = 8 };

struct hole {
    size_t offset, size_bytes;
};

/* One range of a block, as the tasks go by. */
struct heap {
    struct hole *holes; /* in order, and never adjacent */
    int hole_count;
    size_t end;
};

/* A result that has not been written yet, and the task after which its memory is free again. */
struct lender {
    int slot, busy_until;
};

struct placing {
    struct lowering *lowering;
    struct slot *slots;
    struct device *device;
    const int *tilings_before; /* each task, in a streamed plan; otherwise NULL */
    size_t least_large_bytes;
    struct heap heaps[2]; /* for large and for small slots */
    struct lender lenders[MAX_LENDERS];
    int lender_count;
};

static void remove_hole(struct heap *heap, struct hole *hole)
{
    heap->hole_count--;
    memmove(hole, hole + 1, (size_t)(heap->holes + heap->hole_count - hole) * sizeof *hole);
}

/* The tightest hole, or else the end. */
static size_t heap_take(struct heap *heap, size_t size_bytes)
{
    struct hole *best = NULL, *last = heap->hole_count ? &heap->holes[heap->hole_count - 1] : NULL;

    for (struct hole *hole = heap->holes; hole < heap->holes + heap->hole_count; hole++)
        if (hole->size_bytes >= size_bytes && (!best || hole->size_bytes < best->size_bytes))
            best = hole;
    if (!best && last && last->offset + last->size_bytes == heap->end) {
        heap->end = last->offset;
        heap->hole_count--;
    }
    if (!best) {
        heap->end += size_bytes;
        return heap->end - size_bytes;
    }
    const size_t offset = best->offset;
    *best = (struct hole){offset + size_bytes, best->size_bytes - size_bytes};
    if (best->size_bytes == 0)
        remove_hole(heap, best);
    return offset;
}

static void heap_give(struct heap *heap, size_t offset, size_t size_bytes)
{
    struct hole *end = heap->holes + heap->hole_count++, *hole = end;

    for (; hole > heap->holes && hole[-1].offset > offset; hole--)
        *hole = hole[-1];
    *hole = (struct hole){offset, size_bytes};
    if (hole < end && offset + size_bytes == hole[1].offset) {
        hole->size_bytes += hole[1].size_bytes;
        remove_hole(heap, hole + 1);
    }
    if (hole > heap->holes && hole[-1].offset + hole[-1].size_bytes == offset) {
        hole[-1].size_bytes += hole->size_bytes;
        remove_hole(heap, hole);
    }
}

static bool is_small(const struct placing *placing, const struct slot *slot)
{
    const int *tilings = placing->tilings_before;

    return slot->size_bytes < placing->least_large_bytes ||
           (tilings && slot->first_task < slot->last_task &&
            tilings[slot->first_task] < tilings[slot->last_task + 1]);
}

/* A staged result is read after the last task. */
static int last_task_of(const struct placing *placing, const struct slot *slot)
{
    return slot->use == SLOT_TEMPORARY ? slot->last_task : placing->lowering->tasks.count;
}

static bool borrow(struct placing *placing, struct slot *slot)
{
    for (struct lender *lender = placing->lenders;
         lender < placing->lenders + placing->lender_count; lender++) {
        const struct slot *result = &placing->slots[lender->slot];

        if (slot->size_bytes <= result->size_bytes && lender->busy_until < slot->first_task &&
            last_task_of(placing, slot) < result->first_task) {
            lender->busy_until = slot->last_task;
            slot->home = SLOT_IN_RESULT;
            slot->index = lender->slot;
            return true;
        }
    }
    return false;
}

static void place_slots_of(struct placing *placing, const struct task *task)
{
    for (int i = 0; i < task->use_count; i++) {
        struct slot *slot = task->uses[i].slot < 0 ? NULL : &placing->slots[task->uses[i].slot];

        if (slot && slot->device == placing->device && slot->size_bytes > 0 &&
            slot->home == SLOT_UNUSED && (is_small(placing, slot) || !borrow(placing, slot))) {
            slot->home = SLOT_IN_BLOCK;
            slot->offset = heap_take(&placing->heaps[is_small(placing, slot)],
                                     align_up(slot->size_bytes, SLOT_ALIGNMENT));
        }
    }
}

/* Those that are dead after task `t`. */
static void free_slots_of(struct placing *placing, const struct task *task, int t)
{
    for (int i = 0; i < task->use_count; i++) {
        struct slot *slot = task->uses[i].slot < 0 ? NULL : &placing->slots[task->uses[i].slot];

        if (slot && slot->device == placing->device && slot->home == SLOT_IN_BLOCK &&
            last_task_of(placing, slot) == t && slot->index == 0) {
            slot->index = -1; /* a task may use it twice */
            heap_give(&placing->heaps[is_small(placing, slot)], slot->offset,
                      align_up(slot->size_bytes, SLOT_ALIGNMENT));
        }
    }
}

static void survey(struct placing *placing)
{
    const int count = placing->lowering->slots.count;

    FOR_EACH_OF (slot, placing->slots, count)
        if (slot->device == placing->device && slot->home == SLOT_UNUSED && slot->first_task >= 0)
            placing->least_large_bytes =
                MAX(placing->least_large_bytes, slot->size_bytes / SMALL_FRACTION);
    for (int i = count - 1; i >= 0 && placing->lender_count < MAX_LENDERS; i--)
        if (placing->slots[i].device == placing->device && placing->slots[i].home == SLOT_OWN &&
            !is_small(placing, &placing->slots[i]))
            placing->lenders[placing->lender_count++] = (struct lender){i, -1};
}

static void place_on_device(struct lowering *lowering, struct device *device, struct hole *holes,
                            const int *tilings_before)
{
    const int count = lowering->slots.count;
    struct placing placing = {lowering, lowering->slots.items, device, tilings_before,
                              .heaps = {{holes}, {holes + count}}};
    size_t *block_bytes = &lowering->plan->block_bytes[device->index];

    survey(&placing);
    for (int t = 0; t < lowering->tasks.count; t++) {
        const struct task *task = &lowering->tasks.items[t];

        place_slots_of(&placing, task);
        free_slots_of(&placing, task, t);
        while (t > 0 && (--task)->burst_end == t)
            free_slots_of(&placing, task, t);
    }
    for (struct slot *slot = placing.slots; slot < placing.slots + count; slot++) {
        if (slot->device != device || slot->home != SLOT_IN_BLOCK)
            continue;
        slot->offset += is_small(&placing, slot) ? placing.heaps[0].end : 0;
        *block_bytes = MAX(*block_bytes, slot->offset + slot->size_bytes);
    }
    lowering->plan->peak_bytes[device->index] += *block_bytes;
}

/* Tilings copy to and from main memory beside their kernels, which only pinned memory allows. */
static void choose_pinned(struct lowering *lowering)
{
    GRAPH_LIST_FOR_EACH (task, lowering->tasks)
        for (int i = 0; task->timing == TASK_BLOCKING && task->device && i < task->use_count; i++) {
            struct slot *slot =
                task->uses[i].slot < 0 ? NULL : &lowering->slots.items[task->uses[i].slot];

            if (slot)
                slot->is_pinned |= i < task->input_count || slot->use == SLOT_TEMPORARY;
        }
}

static const int *count_tilings(struct lowering *lowering)
{
    int *counts =
        graph_alloc(lowering->graph, ((size_t)lowering->tasks.count + 1) * sizeof *counts);

    for (int t = 0; counts && t < lowering->tasks.count; t++)
        counts[t + 1] = counts[t] + (lowering->tasks.items[t].timing == TASK_BLOCKING &&
                                     lowering->tasks.items[t].device);
    return counts;
}

void lowering_place(struct lowering *lowering)
{
    struct plan *plan = lowering->plan;
    struct hole *holes =
        graph_alloc(lowering->graph, 2 * (size_t)lowering->slots.count * sizeof *holes);

    const int *tilings_before = plan->is_streamed ? count_tilings(lowering) : NULL;

    if (lowering->graph->failed)
        return;
    lowering_find_lifetimes(lowering);
    choose_pinned(lowering);
    GRAPH_LIST_FOR_EACH (slot, lowering->slots) {
        const bool is_result = slot->use != SLOT_TEMPORARY && !slot_is_staged_result(slot);

        if (slot->home == SLOT_UNUSED && (is_result || (!slot->device && slot->first_task >= 0)))
            slot->home = SLOT_OWN;
        slot->is_pinned |= slot->use == SLOT_KEPT;
        if (!slot->device || (slot->first_task < 0 && slot->home != SLOT_OWN))
            continue;
        plan->devices |= device_bit(slot->device);
        if (slot->home != SLOT_UNUSED)
            (slot->home == SLOT_INPUT ? plan->input_bytes
                                      : plan->peak_bytes)[slot->device->index] += slot->size_bytes;
    }
    for (int t = 0; t < lowering->tasks.count; t++)
        plan->devices |= device_bit(lowering->tasks.items[t].device);
    POOL_FOR_EACH (device, plan->pool, plan->devices)
        place_on_device(lowering, device, holes, tilings_before);
}
