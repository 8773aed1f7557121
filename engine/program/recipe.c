#include "engine/program/recipe.h"

#include <stdlib.h>
#include <string.h>

#include "engine/program/build.h"
#include "engine/program/evaluate.h"
#include "engine/program/plan_cache.h"

/* What the call has put in the program before the function's body. */
struct prefix {
    int input_count, parameter_count, symbol_count;
};

struct recipe {
    atomic_int references;
    struct arena arena;
    struct plan *plan;
    struct device *device;
    struct warnings warnings; /* of building */
    /* The graph's, after the call's own. Buffers are the function's, which every call holds. */
    struct graph_input *inputs;
    struct parameter *parameters;
    struct check *checks;
    int input_count, parameter_count, check_count;
    struct result *results; /* of each of the call's symbols, and then the unnamed ones */
};

static void *retain(void *object)
{
    ((struct recipe *)object)->references++;
    return object;
}

static void release(void *object)
{
    struct recipe *recipe = object;

    if (--recipe->references > 0)
        return;
    plan_release(recipe->plan);
    arena_clear(&recipe->arena);
    free(recipe);
}

static const struct cached_kind recipe_kind = {retain, release};

static uint64_t placement_word(const struct program *program)
{
    const struct common_args *common = &program->common;

    return (uint64_t)program->device->index << 40 | (uint64_t)device_bit(common->out_device) << 8 |
           (common->device != NULL) << 2 | common->has_out_device << 1 | common->transfer;
}

/* The graph so far, and all else that the rest of it depends on. Symbols count by their numbers, so
 * that names make no difference, unless two are the same. */
static struct signature make_key(struct program *program)
{
    const struct function *function = program->unexpanded;
    const struct step *back = program->call;
    const struct shard_key *shard = &back->common.shard;
    const size_t most = 6 + 2 * POOL_MAX_DEVICES + program->scope.count + (size_t)back->out_count +
                        (size_t)(function->access_count + function->input_count);
    uint64_t *words = graph_alloc(&program->graph, most * sizeof *words), *word = words;

    if (!words)
        return (struct signature){0};
    *word++ = function->serial;
    *word++ = placement_word(program);
    *word++ = (uint64_t)back->call.devices.count << 32 | program->scope.count;
    *word++ = (uint64_t)back->out_count;
    for (int i = 0; i < back->call.devices.count; i++)
        *word++ = (uint64_t)back->call.devices.items[i]->index;
    *word++ = (uint64_t)shard->axis;
    *word++ = (uint64_t)shard->devices.count << 3 | (shard->group != NULL) << 2 |
              shard->replicates << 1 | shard->is_given;
    for (int i = 0; i < shard->devices.count; i++)
        *word++ = (uint64_t)shard->devices.items[i];
    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        *word++ = (uint64_t)(symbol->tensor ? symbol->tensor->id + 1 : 0) << 2 |
                  (uint64_t)symbol->is_weak << 1 | symbol_is_published(symbol);
    for (int i = 0; i < back->out_count; i++)
        *word++ = back->out_symbols[i] ? (uint64_t)back->out_symbols[i]->number : UINT64_MAX;
    for (int i = 0; i < function->input_count; i++)
        *word++ = (uint64_t)program->steps[0]->out_symbols[i]->number;
    for (int i = 0; i < function->access_count; i++)
        if (!function->accesses[i].is_default)
            *word++ = (uint64_t)program_symbol(program, 0, function->accesses[i].name)->number;
    evaluate_set_cap(program);
    return signature_of_graph(&program->graph, words, (size_t)(word - words));
}

static void *keep(struct recipe *recipe, const void *bytes, size_t size_bytes)
{
    void *copy = arena_alloc(&recipe->arena, size_bytes);

    return copy && size_bytes > 0 ? memcpy(copy, bytes, size_bytes) : copy;
}

static void keep_inputs(struct recipe *recipe, const struct graph *graph, int first)
{
    const struct plan *plan = recipe->plan;

    recipe->input_count = graph->inputs.count - first;
    recipe->inputs =
        arena_alloc(&recipe->arena, (size_t)recipe->input_count * sizeof *recipe->inputs);
    FOR_EACH_OF (slot, plan->slots, recipe->inputs ? plan->slot_count : 0) {
        if (slot->home != SLOT_INPUT || slot->index < first)
            continue;
        struct graph_input *input = &recipe->inputs[slot->index - first];
        *input = graph->inputs.items[slot->index];
        if (input->bytes)
            input->bytes = keep(recipe, input->bytes, slot->size_bytes);
    }
}

static void keep_results(struct recipe *recipe, const struct program *program, int symbol_count)
{
    static const struct result none = {.output = -1};
    const int count = symbol_count + program->call->call.result_count;
    const struct symbol *symbol = program->scope.symbols;

    recipe->results = arena_alloc(&recipe->arena, (size_t)count * sizeof *recipe->results);
    for (int i = 0; recipe->results && i < count; i++) {
        const struct result *result =
            i < symbol_count ? symbol->result : program->unnamed[i - symbol_count];

        recipe->results[i] = result ? *result : none;
        symbol = i < symbol_count ? symbol->next : NULL;
    }
}

static bool save(struct program *program, const struct signature *key, const struct prefix *prefix,
                 const struct warnings *warnings)
{
    const struct graph *graph = &program->graph;
    struct recipe *recipe = calloc(1, sizeof *recipe);

    if (!recipe)
        return error_no_memory(graph->err);
    *recipe = (struct recipe){1,
                              .plan = plan_retain(program->plan),
                              graph->device,
                              *warnings,
                              .parameter_count = graph->parameters.count - prefix->parameter_count,
                              graph->checks.count};
    keep_inputs(recipe, graph, prefix->input_count);
    if (recipe->parameter_count > 0)
        recipe->parameters = keep(recipe, graph->parameters.items + prefix->parameter_count,
                                  (size_t)recipe->parameter_count * sizeof *recipe->parameters);
    recipe->checks =
        keep(recipe, graph->checks.items, (size_t)recipe->check_count * sizeof *recipe->checks);
    keep_results(recipe, program, prefix->symbol_count);
    const bool ok =
        recipe->arena.exhausted
            ? error_no_memory(graph->err)
            : plan_cache_add(program->engine->plans, key, &recipe_kind, recipe,
                             recipe->arena.size_bytes + plan_size_bytes(recipe->plan), graph->err);
    release(recipe);
    return ok;
}

/* A plan that is in no cache is still charged to this call. */
static bool is_reusable(const struct program *program, const struct prefix *prefix)
{
    for (int i = 0; i < prefix->input_count; i++)
        if (program->graph.inputs.items[i].was_read)
            return false;
    return !program->plan->arena.budget && !program->common.dry_run;
}

static bool follow(struct program *program, const struct recipe *recipe)
{
    struct graph *graph = &program->graph;
    const struct result *result = recipe->results;
    const int result_count = program->call->call.result_count;

    for (int i = 0; i < recipe->input_count; i++)
        (void)GRAPH_APPEND(graph, graph->inputs, recipe->inputs[i]);
    for (int i = 0; i < recipe->parameter_count; i++)
        (void)GRAPH_APPEND(graph, graph->parameters, recipe->parameters[i]);
    graph->checks.items = recipe->checks;
    graph->checks.count = graph->checks.capacity = recipe->check_count;
    graph->device = recipe->device;
    graph->step = -1;
    for (int i = 0; i < recipe->warnings.count; i++)
        warnings_add(&graph->context->warnings, recipe->warnings.items[i]);
    for (struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next, result++)
        symbol->result = result->output >= 0 ? result : NULL;
    program->unnamed = program_alloc(program, (size_t)result_count * sizeof(struct result *));
    for (int i = 0; program->unnamed && i < result_count; i++, result++)
        program->unnamed[i] = result->output >= 0 ? result : NULL;
    program->plan = plan_retain(recipe->plan);
    program->ffts.reuses = program->plan->is_streamed;
    return !graph->failed && evaluate_plan(program, program->request.arena);
}

bool recipe_evaluate(struct program *program)
{
    struct graph *graph = &program->graph;
    struct warnings *warnings = &graph->context->warnings;
    const struct prefix prefix = {graph->inputs.count, graph->parameters.count,
                                  (int)program->scope.count};
    const struct signature key = make_key(program);
    struct recipe *recipe = graph->failed || program->common.dry_run
                                ? NULL
                                : plan_cache_find(program->engine->plans, &key, &recipe_kind);

    if (recipe)
        return graph_require(graph, arena_defer(&program->arena, release, recipe) ||
                                        error_no_memory(graph->err)) &&
               follow(program, recipe);
    /* Those of the call's own literals are no part of the recipe. */
    const struct warnings earlier = *warnings;
    warnings->count = 0;
    if (!build_rest(program))
        return false;
    const struct warnings built = *warnings;
    for (int i = 0; i < earlier.count; i++)
        warnings_add(warnings, earlier.items[i]);
    return evaluate_find_plan(program) &&
           graph_require(graph,
                         !is_reusable(program, &prefix) || save(program, &key, &prefix, &built)) &&
           evaluate_plan(program, program->request.arena);
}
