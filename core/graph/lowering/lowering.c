#include "core/graph/lowering/lowering.h"

#include <string.h>

void *lowering_keep(struct lowering *lowering, const void *bytes, size_t size_bytes)
{
    struct graph *graph = lowering->graph;
    void *memory = graph->failed ? NULL : arena_alloc(&lowering->plan->arena, size_bytes);

    if (!memory && !graph->failed)
        graph_require(graph, error_no_memory(graph->err));
    return memory && bytes && size_bytes ? memcpy(memory, bytes, size_bytes) : memory;
}

int lowering_add_slot(struct lowering *lowering, struct device *device, size_t size_bytes)
{
    return GRAPH_APPEND(lowering->graph, lowering->slots,
                        (struct slot){device, size_bytes, .staging_offset = NOT_STAGED});
}

void lowering_find_lifetimes(struct lowering *lowering)
{
    for (int i = 0; i < lowering->slots.count; i++)
        lowering->slots.items[i].first_task = lowering->slots.items[i].last_task = -1;
    for (int t = 0; t < lowering->tasks.count; t++) {
        const struct task *task = &lowering->tasks.items[t];

        for (int i = 0; i < task->use_count; i++) {
            struct slot *slot =
                task->uses[i].slot < 0 ? NULL : &lowering->slots.items[task->uses[i].slot];

            if (slot && slot->first_task < 0)
                slot->first_task = t;
            if (slot)
                slot->last_task = MAX(slot->last_task, i == 0 ? MAX(t, task->burst_end) : t);
        }
    }
}
