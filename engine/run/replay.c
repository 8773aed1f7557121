#include "engine/run/replay.h"

#include <string.h>

#include "engine/run/enqueue.h"

enum { LEAST_TASKS = 3, MOST_TASKS = 128, MOST_WORDS = 2048 };
/* A task this long keeps the device busy while the next is launched. */
#define LONG_TASK_US 100.0

struct key {
    size_t count;
    uint64_t words[MOST_WORDS];
};

/* One whose parameter is new in every run would only fill the cache. */
static bool can_be_recorded(const struct stretch *stretch, const struct task *task)
{
    if (task->timing != TASK_ENQUEUED || task->others || task->launch.is_unrecordable ||
        task->cost_us > LONG_TASK_US)
        return false;
    for (int i = 0; i < task->use_count; i++)
        if (task->uses[i].slot >= 0 && !stretch->plan->slots[task->uses[i].slot].device)
            return false;
    for (int i = 0; task->expr && i < task->expr->scalar_count; i++) {
        const enum parameter_source source = task->parameters[i] < 0
                                                 ? PARAMETER_GIVEN
                                                 : stretch->parameters[task->parameters[i]].source;

        if (source == PARAMETER_PASS || source == PARAMETER_RANDOM_COUNTER)
            return false;
    }
    return true;
}

/* A complex scalar takes two words. */
static void add_scalars(struct key *key, const struct stretch *stretch, const struct task *task)
{
    for (int i = 0; i < task->expr->node_count; i++) {
        const struct expr_node *node = &task->expr->nodes[i];
        const size_t count = dtype_is(node->dtype, KIND_COMPLEX) ? 2 : 1;

        if (node->op != EXPR_SCALAR || task->parameters[node->ref] < 0)
            continue;
        memcpy(&key->words[key->count], &stretch->bindings->parameters[task->parameters[node->ref]],
               count * sizeof *key->words);
        key->count += count;
    }
}

static bool add_task(struct key *key, const struct stretch *stretch, const struct task *task)
{
    if (key->count + (size_t)task->use_count + 2 * (size_t)EXPR_MAX_SCALARS > MOST_WORDS ||
        !can_be_recorded(stretch, task))
        return false;
    for (int i = 0; i < task->use_count; i++)
        if (task->uses[i].slot >= 0)
            key->words[key->count++] = (uintptr_t)stretch->bindings->addresses[task->uses[i].slot];
    if (task->expr)
        add_scalars(key, stretch, task);
    return true;
}

static void measure(struct stretch *stretch, struct key *key)
{
    const struct plan *plan = stretch->plan;
    const struct task *first = &plan->tasks[stretch->first], *task = first;
    uint64_t fft_ids = HASH_SEED;

    key->count = 3;
    while (task < plan->tasks + plan->task_count && task < first + MOST_TASKS &&
           task->device == first->device && (task == first || !(task->pauses || task->drains)) &&
           add_task(key, stretch, task))
        task++;
    stretch->count = (int)(task - first);
    for (int i = 0; stretch->count >= LEAST_TASKS && i < plan->fft_count; i++)
        fft_ids = hash_bytes(fft_ids, &stretch->bindings->ffts[i]->id, sizeof(int64_t));
    key->words[0] = plan->serial;
    key->words[1] = (uint64_t)stretch->first << 32 | (uint64_t)stretch->count;
    key->words[2] = fft_ids;
}

static bool fill(void *context, struct backend_stream *stream, struct error *err)
{
    const struct stretch *stretch = context;
    bool ok = true;

    for (int t = stretch->first; ok && t < stretch->first + stretch->count; t++)
        ok = enqueue_task_on(stream, stretch->plan, &stretch->plan->tasks[t], stretch->bindings,
                             err);
    return ok;
}

bool replay_stretch(struct stretch *stretch, struct error *err)
{
    const struct plan *plan = stretch->plan;
    struct device *device = plan->tasks[stretch->first].device;
    struct key key;

    stretch->count = plan->task_count - stretch->first;
    stretch->is_replayed = false;
    /* A loop has two sets of recordings, which must not push each other out. */
    if (!plan->pool->backend->record || stretch->count < LEAST_TASKS ||
        plan->task_count > RECORDINGS_MAX_TASKS / 4)
        return true;
    measure(stretch, &key);
    if (stretch->count < LEAST_TASKS) {
        stretch->count = MAX(stretch->count, 1);
        return true;
    }
    struct lane *lane = &device->lanes[plan->lane];
    const struct sequence sequence = {
        key.words, key.count, stretch->count, stretch->is_in_loop ? 2 : 3, fill, stretch};
    struct backend_recording *recording =
        recordings_find(&lane->recordings, device->handle, &sequence);
    stretch->is_replayed = recording != NULL;
    return !recording || device->backend->replay(lane->stream, recording, err);
}
