#include "engine/run/replay.h"

#include <string.h>

#include "engine/run/enqueue.h"

enum { HEAD_WORDS = 3 };
/* A task this long keeps the device busy while the next is launched. */
#define LONG_TASK_US 100.0

/* One whose parameter is new in every run would only fill the cache. */
static bool can_be_recorded(const struct stretch *stretch, const struct task *task)
{
    if (task->timing != TASK_ENQUEUED || task->others || task->signals ||
        task->launch.is_unrecordable || task->cost_us > LONG_TASK_US)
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
static void add_scalars(struct replay_key *key, const struct stretch *stretch,
                        const struct task *task)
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

static bool add_task(struct replay_key *key, const struct stretch *stretch, const struct task *task)
{
    if (key->count + (size_t)task->use_count + 2 * (size_t)EXPR_MAX_SCALARS > REPLAY_MAX_WORDS ||
        !can_be_recorded(stretch, task))
        return false;
    for (int i = 0; i < task->use_count; i++)
        if (task->uses[i].slot >= 0)
            key->words[key->count++] = (uintptr_t)stretch->bindings->addresses[task->uses[i].slot];
    if (task->expr)
        add_scalars(key, stretch, task);
    return true;
}

void replay_measure(struct stretch *stretch, struct replay_key *key)
{
    const struct plan *plan = stretch->plan;
    const struct task *first = &plan->tasks[stretch->first], *task = first;
    uint64_t *head = &key->words[key->count], fft_ids = HASH_SEED;

    stretch->count = 0;
    if (key->count + HEAD_WORDS > REPLAY_MAX_WORDS)
        return;
    key->count += HEAD_WORDS;
    while (task < plan->tasks + plan->task_count && task < first + REPLAY_MAX_TASKS &&
           task->device == first->device && (task == first || !(task->pauses || task->drains)) &&
           (task->timing == TASK_PRESET || add_task(key, stretch, task)))
        task++;
    stretch->count = (int)(task - first);
    for (int i = 0; stretch->count > 0 && i < plan->fft_count; i++)
        fft_ids = hash_bytes(fft_ids, &stretch->bindings->ffts[i]->id, sizeof(int64_t));
    head[0] = plan->serial;
    head[1] = (uint64_t)stretch->first << 32 | (uint64_t)stretch->count;
    head[2] = fft_ids;
}

bool replay_fill(void *context, struct backend_stream *stream, struct error *err)
{
    const struct stretch *stretch = context;
    const struct task *first = &stretch->plan->tasks[stretch->first];
    bool ok = true;

    for (const struct task *task = first; ok && task < first + stretch->count; task++)
        ok = task->timing == TASK_PRESET ||
             enqueue_task_on(stream, stretch->plan, task, stretch->bindings, err);
    return ok;
}

/* A loop has two sets of recordings, which must not push each other out. */
bool replay_suits(const struct plan *plan)
{
    return plan->pool->backend->record && plan->task_count <= RECORDINGS_MAX_TASKS / 4;
}

bool replay_try(const struct stretch *stretch, const struct sequence *sequence, bool *is_replayed,
                struct error *err)
{
    struct device *device = stretch->plan->tasks[stretch->first].device;
    struct lane *lane = &device->lanes[stretch->plan->lane];
    struct backend_recording *recording =
        recordings_find(&lane->recordings, device->handle, sequence);

    *is_replayed = recording != NULL;
    return !recording || device->backend->replay(lane->stream, recording, err);
}
