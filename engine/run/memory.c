#include "engine/run/memory.h"

static struct lane *lane_of(const struct run_memory *memory, struct device *device)
{
    return &device->lanes[memory->plan->lane];
}

bool run_memory_init(struct run_memory *memory, const struct plan *plan, struct graph *graph)
{
    const size_t count = (size_t)plan->slot_count;

    *memory =
        (struct run_memory){plan, graph->inputs.items, graph_alloc(graph, count * sizeof(char *)),
                            graph_alloc(graph, count * sizeof(struct buffer *))};
    return !graph->failed;
}

static bool make_on_host(struct run_memory *memory, int i, struct error *err)
{
    const struct slot *slot = &memory->plan->slots[i];

    memory->buffers[i] = buffer_create_host(memory->plan->pool, slot->size_bytes,
                                            slot->is_pinned ? PLACE_PAGE_LOCKED : PLACE_HEAP, err);
    if (memory->buffers[i])
        memory->addresses[i] = memory->buffers[i]->data;
    return memory->buffers[i] != NULL;
}

bool run_memory_make_host_results(struct run_memory *memory, struct error *err)
{
    for (int i = 0; i < memory->plan->slot_count; i++) {
        const struct slot *slot = &memory->plan->slots[i];

        if (!slot->device && slot->home == SLOT_OWN && slot->use != SLOT_TEMPORARY &&
            !make_on_host(memory, i, err))
            return false;
    }
    return true;
}

/* An input of a device that a streamed plan reads wherever it is, or NULL. */
static struct buffer *unclaimed_input(const struct run_memory *memory, const struct slot *slot)
{
    if (slot->home != SLOT_INPUT || slot->device || slot->first_task < 0)
        return NULL;
    struct buffer *buffer = memory->inputs[slot->index].buffer;
    return buffer && buffer->home ? buffer : NULL;
}

void run_memory_find_inputs(struct run_memory *memory)
{
    for (int i = 0; i < memory->plan->slot_count; i++) {
        const struct slot *slot = &memory->plan->slots[i];

        if (slot->home != SLOT_INPUT || slot->first_task < 0)
            continue;
        const struct graph_input *input = &memory->inputs[slot->index];
        if (unclaimed_input(memory, slot))
            buffer_pin(input->buffer);
        memory->addresses[i] = input->buffer ? input->buffer->data : (char *)input->bytes;
    }
}

static bool allocate(const struct run_memory *memory, struct device *device, size_t size_bytes,
                     bool is_early, char **data, struct error *err)
{
    if (size_bytes > 0)
        *data = device->backend->alloc(is_early ? device->upload : lane_of(memory, device)->stream,
                                       size_bytes, err);
    return size_bytes == 0 || *data;
}

char *run_memory_staged(const struct run_memory *memory, const struct slot *slot)
{
    return memory->stagings[slot->device->index] + memory->staging_shift + slot->staging_offset;
}

static void find_staged(struct run_memory *memory)
{
    for (int i = 0; i < memory->plan->slot_count; i++)
        if (memory->plan->slots[i].home == SLOT_IN_STAGING)
            memory->addresses[i] = run_memory_staged(memory, &memory->plan->slots[i]);
}

void run_memory_enter_lanes(struct run_memory *memory)
{
    POOL_FOR_EACH (device, memory->plan->pool, memory->plan->devices)
        memory->stagings[device->index] = lane_of(memory, device)->tray->staging;
    find_staged(memory);
}

static void find_guests(struct run_memory *memory)
{
    for (int i = 0; i < memory->plan->slot_count; i++)
        if (memory->plan->slots[i].home == SLOT_IN_RESULT)
            memory->addresses[i] = memory->addresses[memory->plan->slots[i].index];
}

/* Those that are larger than their device's block, or the rest. */
static bool allocate_own(struct run_memory *memory, bool are_large, bool is_early,
                         struct error *err)
{
    const struct plan *plan = memory->plan;

    for (int i = 0; i < plan->slot_count; i++) {
        const struct slot *slot = &plan->slots[i];

        if (slot->home == SLOT_OWN && slot->device &&
            are_large == (slot->size_bytes > plan->block_bytes[slot->device->index]) &&
            !allocate(memory, slot->device, slot->size_bytes, is_early, &memory->addresses[i], err))
            return false;
    }
    return true;
}

/* A block must not take the place that the last call's larger result has left. CUDA's pool would
 * then map pages anew for this one's, which takes 0.3 ms at every call. */
bool run_memory_allocate(struct run_memory *memory, bool is_early, struct error *err)
{
    const struct plan *plan = memory->plan;

    if (memory->is_allocated)
        return true;
    memory->is_allocated = true;
    if (!allocate_own(memory, true, is_early, err))
        return false;
    POOL_FOR_EACH (device, plan->pool, plan->devices)
        if (!allocate(memory, device, plan->block_bytes[device->index], is_early,
                      &memory->blocks[device->index], err))
            return false;
    if (!allocate_own(memory, false, is_early, err))
        return false;
    for (int i = 0; i < plan->slot_count; i++)
        if (plan->slots[i].home == SLOT_IN_BLOCK)
            memory->addresses[i] =
                memory->blocks[plan->slots[i].device->index] + plan->slots[i].offset;
    find_guests(memory);
    return true;
}

bool run_memory_allocate_spares(struct run_memory *memory, struct error *err)
{
    const struct plan *plan = memory->plan;

    for (const int *output = plan->outputs; output < plan->outputs + plan->output_count; output++) {
        const struct slot *slot = &plan->slots[*output];

        if (slot->home == SLOT_OWN && !memory->spares[*output] &&
            !allocate(memory, slot->device, slot->size_bytes, false, &memory->spares[*output], err))
            return false;
    }
    return true;
}

void run_memory_swap(struct run_memory *memory)
{
    for (int i = 0; i < memory->plan->slot_count; i++) {
        char *spare = memory->spares[i];

        if (spare) {
            memory->spares[i] = memory->addresses[i];
            memory->addresses[i] = spare;
        }
    }
    memory->staging_shift = STAGING_BYTES / 2 - memory->staging_shift;
    find_guests(memory);
    find_staged(memory);
}

static bool is_host_temporary(const struct plan *plan, int slot)
{
    return slot >= 0 && !plan->slots[slot].device && plan->slots[slot].home == SLOT_OWN &&
           plan->slots[slot].use == SLOT_TEMPORARY;
}

bool run_memory_advance(struct run_memory *memory, int task, struct error *err)
{
    const struct plan *plan = memory->plan;

    for (int i = 0; task > 0 && i < plan->tasks[task - 1].use_count; i++) {
        const int slot = plan->tasks[task - 1].uses[i].slot;

        if (is_host_temporary(plan, slot) && plan->slots[slot].last_task == task - 1) {
            buffer_release(memory->buffers[slot]);
            memory->buffers[slot] = NULL;
        }
    }
    for (int i = 0; i < plan->tasks[task].use_count; i++) {
        const int slot = plan->tasks[task].uses[i].slot;

        if (is_host_temporary(plan, slot) && !memory->buffers[slot] &&
            !make_on_host(memory, slot, err))
            return false;
    }
    return true;
}

void run_memory_free_blocks(struct run_memory *memory)
{
    POOL_FOR_EACH (device, memory->plan->pool, memory->plan->devices) {
        char **block = &memory->blocks[device->index];

        if (*block)
            device->backend->free(lane_of(memory, device)->stream, *block,
                                  memory->plan->block_bytes[device->index]);
        *block = NULL;
    }
}

bool run_memory_adopt_results(struct run_memory *memory, struct claim *claim, struct error *err)
{
    for (int i = 0; i < memory->plan->slot_count; i++) {
        const struct slot *slot = &memory->plan->slots[i];

        if (!slot->device || slot->home != SLOT_OWN)
            continue;
        memory->buffers[i] = buffer_adopt(slot->device, memory->plan->lane, memory->addresses[i],
                                          slot->size_bytes, err);
        if (!memory->buffers[i])
            return false;
        claim->bytes[slot->device->index] -= slot->size_bytes;
    }
    return true;
}

void run_memory_end(struct run_memory *memory)
{
    run_memory_free_blocks(memory);
    for (int i = 0; i < memory->plan->slot_count; i++) {
        const struct slot *slot = &memory->plan->slots[i];

        if (slot->device && slot->home == SLOT_OWN && memory->addresses[i] && !memory->buffers[i])
            slot->device->backend->free(lane_of(memory, slot->device)->stream, memory->addresses[i],
                                        slot->size_bytes);
        if (slot->device && memory->spares && memory->spares[i])
            slot->device->backend->free(lane_of(memory, slot->device)->stream, memory->spares[i],
                                        slot->size_bytes);
        if (unclaimed_input(memory, slot))
            buffer_unpin(unclaimed_input(memory, slot));
    }
}

void run_memory_clear(struct run_memory *memory)
{
    for (int i = 0; i < memory->plan->slot_count; i++)
        buffer_release(memory->buffers[i]);
}
