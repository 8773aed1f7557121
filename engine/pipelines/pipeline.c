#include "engine/pipelines/pipeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/program/function_table.h"

/* A sink's queue is deep enough for a burst of small results, and has room for two large ones. */
#define QUEUE_BYTES (4 * MIB)
enum { LEAST_QUEUED = 2, MOST_QUEUED = 1000 };

const char *const pipeline_state_names[PIPELINE_STATES] = {"running", "waiting", "stalled",
                                                           "failing"};
const char *const pipeline_counter_names[PIPELINE_COUNTERS] = {
    "blocks", "failed_blocks", "received_bytes", "sent_bytes", "stalls", "disconnects"};

static bool is_closing(void *pipeline)
{
    return ((struct pipeline *)pipeline)->is_closing;
}

static bool choose_input(struct pipeline *pipeline, const char *wanted, struct error *err)
{
    const struct function *function = pipeline->function;

    for (int i = 0; i < function->input_count && !pipeline->input; i++)
        if (!wanted || strcmp(wanted, function->op.params[i].name) == 0)
            pipeline->input = function->op.params[i].name;
    return pipeline->input ||
           error_invalid(err, "input", "%s has no input%s%.64s to take the blocks",
                         function->op.name, wanted ? " called " : "", wanted ? wanted : "");
}

static bool read_block(struct value_array *block, const struct pipeline_args *args,
                       struct error *err)
{
    if (args->shape.count > MAX_DIMS)
        return error_invalid(err, "shape", "shape has more than %d dimensions", MAX_DIMS);
    *block = (struct value_array){args->dtype, {args->shape.count}};
    memcpy(block->shape.dims, args->shape.items, (size_t)args->shape.count * sizeof(int64_t));
    return shape_check(&block->shape, block->dtype, "shape", err);
}

static bool check_call(const struct pipeline *pipeline, const struct value *given,
                       struct error *err)
{
    const char *const taken[] = {"function", pipeline->input, "async",
                                 "dry_run",  "explain",       "timeout_ms"};

    if (given && given->kind != VALUE_OBJECT)
        return error_invalid(err, "args",
                             "args is an object of the function's other inputs, not %s",
                             value_kind_name(given));
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (value_find(given, taken[i]))
            return error_invalid(err, "args", "a pipeline's args cannot have \"%s\"", taken[i]);
    return true;
}

static bool copy_call(struct pipeline *pipeline, struct arena *arena,
                      const struct pipeline_args *args, struct error *err)
{
    struct value *call = value_new(arena, VALUE_OBJECT);

    value_set(call, "function", value_string(arena, args->function));
    value_set(call, "out", args->out ? value_borrow(arena, args->out) : NULL);
    if (args->args)
        VALUE_FOR_EACH (item, args->args)
            value_set(call, item->key, value_borrow(arena, item));
    return (!arena->exhausted || error_no_memory(err)) &&
           value_copy_make(&pipeline->args, call, pipeline->runner.engine->pool,
                           &pipeline->request.caller, COPY_WITHIN_LIMITS, err);
}

struct request pipeline_request(const struct pipeline *pipeline, struct arena *arena,
                                struct value *input)
{
    struct request request = pipeline->request;
    struct value *args = value_new(arena, VALUE_OBJECT);

    VALUE_FOR_EACH (item, pipeline->args.value)
        value_set(args, item->key, value_borrow(arena, item));
    value_set(args, pipeline->input, input);
    request.arena = arena;
    request.args = args;
    request_limit_time(&request, pipeline->runner.engine->limits.call_timeout_ms);
    return request;
}

static const struct value *plan_call(const struct pipeline *pipeline, const struct request *opening,
                                     struct error *err)
{
    struct arena *arena = opening->arena;
    struct value *input = value_new(arena, VALUE_OBJECT);

    value_set(input, "dtype", value_string(arena, dtype_name(pipeline->block.dtype)));
    value_set(input, "shape", value_shape(arena, &pipeline->block.shape));
    struct request request = pipeline_request(pipeline, arena, input);
    request.op = op_function_plan.name;
    request.is_abandoned = opening->is_abandoned;
    request.context = opening->context;
    return !arena->exhausted || error_no_memory(err)
               ? pipeline->runner.dispatch(pipeline->runner.engine, &request, err)
               : NULL;
}

static bool is_given(const struct value *value)
{
    return value && value->kind != VALUE_NULL;
}

/* The planned layout of the first result that `out` does not keep, or NULL. */
static const struct value *find_sent(const struct pipeline *pipeline, const struct value *result)
{
    const struct value *out = value_find(pipeline->args.value, "out");

    if (pipeline->function->result_count == 1)
        return is_given(out) ? NULL : result;
    VALUE_FOR_EACH (item, result)
        if (!is_given(value_find(out, item->key)))
            return item;
    return NULL;
}

/* What the stages and the sink's queue can hold counts as on its way for as long as it is open. */
static bool make_room(struct pipeline *pipeline, const struct value *plan, struct error *err)
{
    struct pool *pool = pipeline->runner.engine->pool;
    const struct value *sent = find_sent(pipeline, value_find(plan, "result"));
    const size_t block_bytes = shape_bytes(&pipeline->block.shape, pipeline->block.dtype);
    const size_t sent_bytes = sent ? (size_t)value_find(sent, "nbytes")->integer : 0;

    if (!sent && port_exists(&pipeline->ports[PORT_SINK]))
        return error_invalid(err, "sink",
                             "%s has no result that \"out\" does not keep, so nothing would reach "
                             "the sink; leave the sink out",
                             pipeline->function->op.name);
    pipeline->home = &pool->devices[value_find(value_find(plan, "stats"), "device")->integer];
    if (block_bytes > pipeline->home->ledger.budget_bytes / PIPELINE_BLOCKS_HELD)
        pipeline->home = NULL;
    if (MAX(pipeline->home ? 0 : block_bytes, sent_bytes) >
        pool->host_budget_bytes / PIPELINE_BLOCKS_HELD)
        return error_set(
            err, ERROR_OUT_OF_MEMORY, "shape",
            "a block takes %zu bytes and its result %zu, and --host-memory has no room "
            "for %d of those; choose a smaller shape",
            block_bytes, sent_bytes, PIPELINE_BLOCKS_HELD);
    const size_t fitting = QUEUE_BYTES / MAX(sent_bytes, 1);
    pipeline->queued_results = (int)MIN(MAX(fitting, LEAST_QUEUED), MOST_QUEUED);
    return transit_add(&pipeline->transit, &pipeline->request.caller,
                       PIPELINE_BLOCKS_HELD * (block_bytes + sent_bytes) +
                           (size_t)pipeline->queued_results * sent_bytes,
                       err);
}

static bool prepare(struct pipeline *pipeline, const struct request *request,
                    const struct pipeline_args *args, struct error *err)
{
    const char *allowed = pipeline->runner.engine->limits.pipeline_endpoints;

    pipeline->function = functions_hold(&pipeline->request, args->function, err);
    if (!pipeline->function ||
        !port_init(&pipeline->ports[PORT_SOURCE], PORT_SOURCE, &args->source, allowed, err) ||
        !port_init(&pipeline->ports[PORT_SINK], PORT_SINK, &args->sink, allowed, err) ||
        !choose_input(pipeline, args->input, err) || !read_block(&pipeline->block, args, err) ||
        !check_call(pipeline, args->args, err) || !copy_call(pipeline, request->arena, args, err))
        return false;
    const struct value *plan = plan_call(pipeline, request, err);
    return plan && make_room(pipeline, plan, err);
}

struct pipeline *pipeline_create(struct job_runner runner, const struct request *request,
                                 const struct pipeline_args *args, struct error *err)
{
    struct pipeline *pipeline = calloc(1, sizeof *pipeline);

    if (!pipeline) {
        error_no_memory(err);
        return NULL;
    }
    snprintf(pipeline->name, sizeof pipeline->name, "%s", args->name);
    pipeline->runner = runner;
    pipeline->request = (struct request){&pipeline->arena,           FUNCTION_CALL,
                                         .caller = request->caller,  .id = pipeline->name,
                                         .is_abandoned = is_closing, .context = pipeline};
    link_init(&pipeline->link);
    pthread_mutex_init(&pipeline->mutex, NULL);
    if (prepare(pipeline, request, args, err))
        return pipeline;
    pipeline_destroy(pipeline);
    return NULL;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    transit_clear(&pipeline->transit);
    value_copy_clear(&pipeline->args);
    arena_clear(&pipeline->arena);
    pthread_mutex_destroy(&pipeline->mutex);
    free(pipeline);
}

void pipeline_count(struct pipeline *pipeline, enum pipeline_counter counter, int64_t amount)
{
    pipeline->totals[counter] += amount;
    pipeline->counters[counter] += amount;
}

void pipeline_note_error(struct pipeline *pipeline, int64_t block, const struct error *err)
{
    engine_note_failure(pipeline->runner.engine, err);
    pthread_mutex_lock(&pipeline->mutex);
    pipeline->has_failed = true;
    pipeline->err = *err;
    error_add_detail(&pipeline->err, "block", block);
    pthread_mutex_unlock(&pipeline->mutex);
}

enum pipeline_state pipeline_state(struct pipeline *pipeline)
{
    for (int side = 0; side < PORT_SIDES; side++)
        pipeline_count(pipeline, PIPELINE_DISCONNECTS, port_count_peers(&pipeline->ports[side]));
    if (pipeline->is_stalled)
        return PIPELINE_STALLED;
    if (pipeline->last_block_failed || pipeline->lacks_memory[PORT_SOURCE] ||
        pipeline->lacks_memory[PORT_SINK])
        return PIPELINE_FAILING;
    return pipeline->ports[PORT_SOURCE].peers > 0 ? PIPELINE_RUNNING : PIPELINE_WAITING;
}

struct value *pipeline_describe(struct arena *arena, struct pipeline *pipeline)
{
    struct value *info = value_new(arena, VALUE_OBJECT);

    value_set(info, "name", value_string(arena, pipeline->name));
    value_set(info, "state", value_string(arena, pipeline_state_names[pipeline_state(pipeline)]));
    value_set(info, "function", value_string(arena, pipeline->function->op.name));
    value_set(info, "input", value_string(arena, pipeline->input));
    value_add_layout(arena, info, pipeline->block.dtype, &pipeline->block.shape);
    for (const struct port *port = pipeline->ports; port < pipeline->ports + PORT_SIDES; port++)
        value_set(info, port_name(port), port_describe(arena, port));
    for (int i = 0; i < PIPELINE_COUNTERS; i++)
        value_set(info, pipeline_counter_names[i], value_int(arena, pipeline->counters[i]));
    pthread_mutex_lock(&pipeline->mutex);
    value_set(info, "error",
              pipeline->has_failed ? value_error(arena, &pipeline->err)
                                   : value_new(arena, VALUE_NULL));
    pthread_mutex_unlock(&pipeline->mutex);
    return info;
}
