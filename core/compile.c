#include "core/compile.h"

#include "core/graph/lowering/lower.h"
#include "core/graph/passes/passes.h"
#include "core/graph/sharding/partition.h"
#include "core/graph/streaming/stream.h"

enum { MAX_CAP_SEARCHES = 8, LAST_SHORTENING = 4 };

bool refuse_cap(const struct graph_context *context, size_t needed_bytes)
{
    needed_bytes += context->held_bytes;
    error_record(context->err, ERROR_OUT_OF_MEMORY, "max_device_memory",
                 "the call needs max_device_memory of at least %zu bytes, and was given %zu",
                 needed_bytes, context->cap_bytes + context->held_bytes);
    error_add_detail(context->err, "needed_bytes", (int64_t)needed_bytes);
    return false;
}

static void simplify(struct graph *graph)
{
    pass_drop_dead(graph);
    pass_merge_equal(graph);
    pass_push_windows(graph);
    pass_drop_dead(graph);
}

static struct plan *lower_whole(struct graph *graph)
{
    struct arena arena = {.budget = graph->arena->budget};
    struct graph copy;

    graph_clone(&copy, graph, &arena);
    pass_trim_moves(&copy);
    pass_drop_dead(&copy);
    struct plan *plan = graph_lower(&copy, LOWER_WHOLE);
    graph->failed = !plan;
    arena_clear(&arena);
    return plan;
}

/* FFT plans that were made for the call count against its cap. */
static size_t added_bytes(const struct plan *plan, const struct fft_set *ffts)
{
    size_t most = 0;

    POOL_FOR_EACH (device, plan->pool, plan->devices)
        most = MAX(most, plan->peak_bytes[device->index] + ffts->charged_bytes[device->index] +
                             ffts->uncharged_bytes[device->index]);
    return most;
}

static bool is_within_budgets(const struct plan *plan)
{
    POOL_FOR_EACH (device, plan->pool, plan->devices)
        if (plan->peak_bytes[device->index] + plan->input_bytes[device->index] >
            device->ledger.budget_bytes)
            return false;
    return true;
}

struct survey {
    bool has_effect, is_shared, has_device_input;
};

static struct survey survey_graph(const struct graph *graph)
{
    struct survey survey = {0};

    GRAPH_FOR_EACH (node, graph) {
        survey.has_effect |= node->primitive && node->primitive->has_effect;
        survey.is_shared |= node->primitive && node->primitive->shares_devices && node->devices;
        survey.has_device_input |= node->kind == NODE_INPUT && node->device;
    }
    return survey;
}

static struct plan *stream_by_either_policy(struct graph *graph, size_t cap_bytes, int shortening,
                                            size_t *needed_bytes)
{
    struct plan *plan =
        graph_stream(graph, STREAM_HOLD_INPUTS, cap_bytes, shortening, needed_bytes);

    if (plan || graph->failed || *needed_bytes != SIZE_MAX || !survey_graph(graph).has_device_input)
        return plan;
    return graph_stream(graph, STREAM_LEAVE_INPUTS, cap_bytes, shortening, needed_bytes);
}

/* A stage may not fit though each of its steps does. Shorter ones take more passes over the data,
 * so they are the last resort. */
static struct plan *stream_within(struct graph *graph, size_t cap_bytes, size_t *needed_bytes)
{
    struct plan *plan = stream_by_either_policy(graph, cap_bytes, 1, needed_bytes);
    size_t shortened_bytes = SIZE_MAX;

    if (plan || graph->failed)
        return plan;
    plan = stream_by_either_policy(graph, cap_bytes, LAST_SHORTENING, &shortened_bytes);
    if (*needed_bytes != SIZE_MAX)
        *needed_bytes = MIN(*needed_bytes, shortened_bytes);
    return plan;
}

/* What streaming needs depends on the room that it has, so a cap is only named once it has worked.
 */
static size_t find_least_cap(struct graph *graph, size_t needed_bytes, size_t whole_bytes)
{
    for (int i = 0; i < MAX_CAP_SEARCHES && needed_bytes < whole_bytes && !graph->failed; i++) {
        const size_t cap_bytes = needed_bytes;
        struct plan *plan = stream_within(graph, cap_bytes, &needed_bytes);
        const bool works = plan != NULL;

        plan_release(plan);
        if (works)
            return cap_bytes;
    }
    return whole_bytes;
}

/* Returns a plan that is better than the whole one, if there is one. */
static struct plan *find_better(struct graph *graph, const struct plan *whole)
{
    struct graph_context *context = graph->context;
    const size_t whole_bytes = added_bytes(whole, context->ffts);
    const bool fits = whole_bytes <= context->cap_bytes && is_within_budgets(whole);
    const struct survey survey = survey_graph(graph);
    struct plan *plan = NULL;
    size_t needed_bytes = SIZE_MAX;

    context->ffts->reuses = true;
    if (fits && survey.is_shared) {
        plan = graph_stream(graph, STREAM_ONLY_SHARED, context->cap_bytes, 1, &needed_bytes);
        if (!plan)
            graph_warn_not_split(graph);
    } else if (!fits && !survey.has_effect) {
        plan = stream_within(graph, context->cap_bytes, &needed_bytes);
    }
    if (plan || graph->failed || whole_bytes <= context->cap_bytes)
        return plan;
    needed_bytes = find_least_cap(graph, needed_bytes, whole_bytes);
    if (!graph->failed)
        graph_require(graph, refuse_cap(context, needed_bytes));
    return NULL;
}

static struct plan *compile_local(struct graph *graph)
{
    struct graph_context *context = graph->context;

    simplify(graph);
    struct plan *plan = graph->failed ? NULL : lower_whole(graph);
    struct plan *better = plan ? find_better(graph, plan) : NULL;
    if (better || graph->failed) {
        plan_release(plan);
        fft_set_release(context->ffts);
        plan = better;
    }
    return plan;
}

static struct plan *compile_sharded(struct graph *graph)
{
    struct graph local;

    pass_drop_dead(graph);
    pass_merge_equal(graph);
    pass_drop_dead(graph);
    if (graph->failed)
        return NULL;
    const struct plan_sharding sharding = graph_partition(graph, &local);
    struct plan *plan = compile_local(&local);
    graph->failed |= !plan;
    if (!plan || graph_require(graph, plan_keep_sharding(plan, &sharding, graph->err)))
        return plan;
    plan_release(plan);
    return NULL;
}

struct plan *graph_compile(struct graph *graph)
{
    struct graph_context *context = graph->context;
    const struct warnings earlier = context->warnings;

    context->warnings.count = 0;
    graph->step = -1;
    struct plan *plan = graph->is_sharded ? compile_sharded(graph) : compile_local(graph);
    if (plan)
        plan->warnings = context->warnings;
    context->warnings = earlier;
    return plan;
}
