/* Nodes never change, so whatever is overwritten is first copied. Here slots that are joined by a
 * copy, and are never needed at the same time, become one. That is all there is to working in
 * place.
 */
#include "core/graph/lowering/lowering.h"

struct elision {
    struct slot *slots;
    const struct task *tasks;
    int *parents;    /* the slot that has taken each one's place, or itself */
    int *last_reads; /* of the inputs, leaving out the copies into them */
};

static int find(const struct elision *elision, int slot)
{
    while (elision->parents[slot] != slot)
        slot = elision->parents[slot] = elision->parents[elision->parents[slot]];
    return slot;
}

/* Gives the ends of a task that only copies a temporary within one memory, for the last time. */
static bool moves_temporary(const struct elision *elision, int task, int *from, int *to)
{
    if (elision->tasks[task].copied_slot < 0)
        return false;
    *from = find(elision, elision->tasks[task].copied_slot);
    *to = task_result_slot(&elision->tasks[task], 0);

    const struct slot *source = &elision->slots[*from];
    return source->home != SLOT_INPUT && source->use == SLOT_TEMPORARY &&
           source->last_task == task && source->device == elision->slots[*to].device;
}

/* A target can hold its new value from the start, if nothing reads the old one after that. */
static bool is_free_from(const struct elision *elision, int target, int first_task)
{
    const int last_read = elision->last_reads[target];

    return last_read < first_task || (last_read == first_task && first_task >= 0 &&
                                      elision->tasks[first_task].copied_slot == target);
}

static void join_slots(const struct elision *elision, int task_count)
{
    int from, to;

    for (int t = 0; t < task_count; t++) {
        if (!moves_temporary(elision, t, &from, &to))
            continue;
        if (elision->slots[to].home != SLOT_INPUT) {
            elision->parents[to] = from;
            elision->slots[from].last_task = elision->slots[to].last_task;
            elision->slots[from].use = elision->slots[to].use;
            elision->slots[to].use = SLOT_TEMPORARY;
        } else if (is_free_from(elision, to, elision->slots[from].first_task)) {
            elision->parents[from] = to;
        }
    }
}

static void find_last_reads(const struct elision *elision, int task_count)
{
    for (int t = 0; t < task_count; t++) {
        const struct task *task = &elision->tasks[t];

        for (int i = 0; i < task->use_count; i++)
            if (task->uses[i].slot >= 0 && i != task->input_count)
                elision->last_reads[task->uses[i].slot] = t;
    }
}

void lowering_elide_copies(struct lowering *lowering)
{
    const size_t list_bytes = (size_t)lowering->slots.count * sizeof(int);
    const struct elision elision = {lowering->slots.items, lowering->tasks.items,
                                    graph_alloc(lowering->graph, list_bytes),
                                    graph_alloc(lowering->graph, list_bytes)};
    int kept = 0;

    if (lowering->graph->failed)
        return;
    for (int i = 0; i < lowering->slots.count; i++) {
        elision.parents[i] = i;
        elision.last_reads[i] = -1;
    }
    lowering_find_lifetimes(lowering);
    find_last_reads(&elision, lowering->tasks.count);
    join_slots(&elision, lowering->tasks.count);
    for (int t = 0; t < lowering->tasks.count; t++) {
        struct task *task = &lowering->tasks.items[t];

        for (int i = 0; i < task->use_count; i++)
            if (task->uses[i].slot >= 0)
                task->uses[i].slot = find(&elision, task->uses[i].slot);
        if (task->copied_slot < 0 || find(&elision, task->copied_slot) != task_result_slot(task, 0))
            lowering->tasks.items[kept++] = *task;
    }
    lowering->tasks.count = kept;
    for (int i = 0; i < lowering->plan->output_count; i++)
        lowering->plan->outputs[i] = find(&elision, lowering->plan->outputs[i]);
}
