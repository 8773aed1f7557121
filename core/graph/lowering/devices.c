/* How the tasks of several devices wait for each other. One thread enqueues them all, so their
 * order in the plan also decides how much of their work overlaps. */
#include "core/graph/lowering/lowering.h"

#include <string.h>

/* A device's slot is ordered by that device's stream. One in main memory has none, so each task
 * follows the devices that have used it before, unless nothing writes it. */
static void find_others(struct lowering *lowering)
{
    device_set *users = graph_alloc(lowering->graph, (size_t)lowering->slots.count * sizeof *users);

    for (int t = 0; users && t < lowering->tasks.count; t++) {
        struct task *task = &lowering->tasks.items[t];

        for (int i = 0; task->timing == TASK_ENQUEUED && i < task->use_count; i++) {
            const int number = task->uses[i].slot;

            if (number < 0)
                continue;
            const struct slot *slot = &lowering->slots.items[number];
            task->others |= (device_bit(slot->device) | users[number]) & ~device_bit(task->device);
            if (!slot->device && (slot->home != SLOT_INPUT || slot->use == SLOT_KEPT))
                users[number] |= device_bit(task->device);
        }
    }
}

static bool stands_alone(const struct lowering *lowering, const struct task *task)
{
    for (int i = 0; i < task->use_count; i++)
        if (task->uses[i].slot >= 0 && !lowering->slots.items[task->uses[i].slot].device)
            return false;
    return task->timing == TASK_ENQUEUED && !task->others;
}

/* Deals out tasks that stand alone so that the device with the least work so far is served next. */
static void interleave(struct task *tasks, int count, struct task *room)
{
    int next[POOL_MAX_DEVICES];
    double busy_us[POOL_MAX_DEVICES] = {0};
    device_set devices = 0;

    for (int t = count - 1; t >= 0; t--) {
        devices |= device_bit(tasks[t].device);
        next[tasks[t].device->index] = t;
    }
    if (!(devices & (devices - 1)))
        return;
    memcpy(room, tasks, (size_t)count * sizeof *tasks);
    for (int t = 0; t < count; t++) {
        int least = __builtin_ctz(devices);

        POOL_FOR_EACH (device, room->device->pool, devices)
            least = busy_us[device->index] < busy_us[least] ? device->index : least;
        tasks[t] = room[next[least]];
        busy_us[least] += tasks[t].cost_us;
        while (++next[least] < count && room[next[least]].device != tasks[t].device)
            continue;
        if (next[least] == count)
            devices &= ~device_bit(tasks[t].device);
    }
}

static void interleave_all(struct lowering *lowering)
{
    struct task *tasks = lowering->tasks.items;
    struct task *room = graph_alloc(lowering->graph, (size_t)lowering->tasks.count * sizeof *room);

    for (int first = 0, end = 0; room && first < lowering->tasks.count; first = ++end) {
        while (end < lowering->tasks.count && stands_alone(lowering, &tasks[end]))
            end++;
        interleave(tasks + first, end - first, room);
    }
}

/* Whether it reads another device's memory, and writes new memory of its own. */
static bool is_crossing(const struct lowering *lowering, const struct task *task)
{
    const struct slot *slots = lowering->slots.items;

    return task->others && task->uses[0].slot >= 0 &&
           task->others == device_bit(slots[task->uses[0].slot].device) &&
           slots[task_result_slot(task, 0)].device == task->device &&
           slots[task_result_slot(task, 0)].home != SLOT_INPUT;
}

/* An input needs no signal. Where an upload has written the source, its device is asked late. */
static void find_signals(struct lowering *lowering)
{
    struct task *tasks = lowering->tasks.items;
    struct task **writers =
        graph_alloc(lowering->graph, (size_t)lowering->slots.count * sizeof(struct task *));

    for (struct task *task = tasks; writers && task < tasks + lowering->tasks.count; task++) {
        if (is_crossing(lowering, task)) {
            struct task *writer = writers[task->uses[0].slot];

            task->is_signalled =
                writer
                    ? writer->timing == TASK_ENQUEUED && device_bit(writer->device) == task->others
                    : lowering->slots.items[task->uses[0].slot].home == SLOT_INPUT;
            if (writer)
                writer->signals |= task->is_signalled;
        }
        if (task->uses[0].slot >= 0 &&
            task->others & device_bit(lowering->slots.items[task->uses[0].slot].device))
            lowering->plan->crossing_bytes += shape_bytes(&task->views->shape, task->views->dtype);
        for (int i = 0; i < task->result_count; i++)
            writers[task_result_slot(task, i)] = task;
    }
    for (int t = lowering->tasks.count - 1; t > 0; t--)
        if (is_crossing(lowering, &tasks[t]))
            tasks[t].burst_end = t + 1 < lowering->tasks.count && tasks[t + 1].burst_end
                                     ? tasks[t + 1].burst_end
                                     : t;
}

void lowering_order_devices(struct lowering *lowering)
{
    device_set devices = 0;

    find_others(lowering);
    for (int t = 0; t < lowering->tasks.count; t++)
        devices |= device_bit(lowering->tasks.items[t].device) | lowering->tasks.items[t].others;
    if (!(devices & (devices - 1)))
        return;
    interleave_all(lowering);
    find_signals(lowering);
}
