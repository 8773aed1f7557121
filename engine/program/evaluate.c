#include "engine/program/evaluate.h"

#include "core/compile.h"
#include "core/graph/signature.h"
#include "engine/program/plan_cache.h"
#include "engine/program/results.h"

static void *retain_plan(void *plan)
{
    return plan_retain(plan);
}

static const struct cached_kind plan_kind = {retain_plan, plan_release};

static bool add_plan(struct plan_cache *cache, const struct signature *signature, struct plan *plan,
                     struct error *err)
{
    const size_t size_bytes = plan_size_bytes(plan);

    if (plan->is_hopeless || !plan_cache_has_room(cache, signature, size_bytes))
        return true;
    arena_leave_budget(&plan->arena);
    arena_leave_budget(&plan->retained);
    return plan_cache_add(cache, signature, &plan_kind, plan, size_bytes, err);
}

/* A compilation is given up once no plan wants it. */
static bool lend_plan(const struct program *scout)
{
    arena_leave_budget(&scout->plan->arena);
    arena_leave_budget(&scout->plan->retained);
    return arena_defer(&scout->scouts_for->arena, plan_release, plan_retain(scout->plan)) ||
           error_no_memory(scout->graph.err);
}

bool evaluate_find_plan(struct program *program)
{
    struct graph *graph = &program->graph;
    struct plan_cache *cache = program->engine->plans;

    graph->step = -1;
    evaluate_set_cap(program);
    const struct signature signature = signature_of_graph(graph, NULL, 0);
    plan_release(program->plan);
    program->plan = graph->failed ? NULL : plan_cache_find(cache, &signature, &plan_kind);
    /* A call counts once in the cache of FFT plans for each of its transforms: while it is
     * compiled, or else when it runs. Tiles count once for each shape. */
    program->ffts.reuses = program->plan && program->plan->is_streamed;
    if (program->plan || graph->failed)
        return !graph->failed;
    if (program->scout && !program->has_compiled)
        program->scout(program);
    program->has_compiled = true;
    program->plan = graph_compile(graph);
    program->ffts.reuses = true;
    return program->plan &&
           graph_require(graph, program->scouts_for
                                    ? lend_plan(program)
                                    : add_plan(cache, &signature, program->plan, graph->err));
}

size_t evaluate_held_bytes(const struct program *program)
{
    size_t most = 0;

    for (int i = 0; program->first_step > 0 && i < program->engine->pool->device_count; i++)
        most = MAX(most, program->held_bytes[i]);
    return most;
}

void evaluate_set_cap(struct program *program)
{
    struct graph_context *context = &program->execution.context;

    context->held_bytes = evaluate_held_bytes(program);
    if (program->common.has_max_device_memory)
        context->cap_bytes = (size_t)program->common.max_device_memory -
                             MIN(context->held_bytes, (size_t)program->common.max_device_memory);
}

bool evaluate_plan(struct program *program, struct arena *arena)
{
    for (int i = 0; i < program->plan->warnings.count; i++)
        warnings_add(&program->execution.context.warnings, program->plan->warnings.items[i]);
    if (program->common.explain)
        results_explain(program);
    if (program->plan->sharding.digest)
        program->digest =
            hash_bytes(program->digest, &program->plan->sharding.digest, sizeof program->digest);
    program->outputs = run_plan(&program->execution, program->plan, &program->graph, arena);
    fft_set_release(&program->ffts);
    return program->outputs != NULL;
}

bool evaluate_into(struct program *program, struct arena *arena)
{
    return evaluate_find_plan(program) && evaluate_plan(program, arena);
}

bool evaluate_graph(struct program *program)
{
    return evaluate_into(program, program->request.arena);
}
