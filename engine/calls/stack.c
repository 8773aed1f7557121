#include "engine/calls/stack.h"

#include <string.h>

#include "core/graph/passes/passes.h"
#include "engine/bind/catalog.h"
#include "engine/program/build.h"
#include "engine/program/evaluate.h"
#include "engine/program/expand.h"
#include "engine/program/results.h"

/* A stack this large still passes through the staging buffer, with one synchronisation. */
#define STACK_MAX_BYTES (128 * KIB)
/* Padding can make the results far larger than the inputs. Such calls gain nothing from a stack. */
#define STACK_MAX_RESULT_BYTES (16 * STACK_MAX_BYTES)
/* Stacks are padded to a power of this, because each height needs a plan of its own. */
enum { HEIGHT_STEP = 4 };

/* A test that spares most calls from being bound twice. */
static bool brings_small_array(const struct value *args)
{
    VALUE_FOR_EACH (item, args)
        if (item->kind == VALUE_ARRAY)
            return item->array->bytes && shape_bytes(&item->array->shape, item->array->dtype) <=
                                             STACK_MAX_BYTES / HEIGHT_STEP;
    return false;
}

static bool bind_key(struct stack_key *key, struct engine *engine, const struct request *request)
{
    static const struct param device_params[] = {{PARAM(stack_key, device, PARAM_DEVICE)}, {0}};
    struct error ignored; /* the call will meet it again */
    struct binder binder = {request->arena, engine->pool, &ignored};
    struct binding bindings[] = {
        {key->op->params, arena_alloc(request->arena, key->op->args_bytes)}, {device_params, key}};

    if (!bindings->args || !bind_object(&binder, request->args, key->op->name, bindings, 2) ||
        !binder.operands || binder.operands->next)
        return false;
    key->args = bindings->args;
    key->given = bindings->given;
    key->x = &binder.operands->data;
    return key->x->bytes && !key->x->fortran && key->x->shape.ndim > 0 &&
           shape_count(&key->x->shape) > 0;
}

const struct stack_key *stack_key_of(struct engine *engine, const struct request *request)
{
    const struct op *op =
        brings_small_array(request->args) ? catalog_named(engine->catalog, request->op) : NULL;
    struct stack_key *key = op && op->stacks ? arena_alloc(request->arena, sizeof *key) : NULL;

    if (!key)
        return NULL;
    *key = (struct stack_key){.op = op, .capacity = STACK_MAX_CALLS};
    if (!bind_key(key, engine, request))
        return NULL;
    const struct shape *shape = &key->x->shape;
    while (shape_bytes(shape, key->x->dtype) > STACK_MAX_BYTES / (size_t)key->capacity)
        key->capacity /= HEIGHT_STEP;
    key->hash = hash_bytes((uintptr_t)op + key->given + key->x->dtype, shape->dims,
                           (size_t)shape->ndim * sizeof *shape->dims);
    return key;
}

/* Arguments start zeroed, and an array's member stays so until its call is built. */
bool stack_matches(const struct stack_key *a, const struct stack_key *b)
{
    return a->hash == b->hash && a->op == b->op && a->given == b->given && a->device == b->device &&
           a->x->dtype == b->x->dtype && shape_equal(&a->x->shape, &b->x->shape) &&
           memcmp(a->args, b->args, a->op->args_bytes) == 0;
}

/* Turns the graph of the first call into that of them all. */
static bool stack_graph(struct program *program, struct pending_call *const *calls, int count)
{
    struct graph *graph = &program->graph;
    const struct result *result = program->unnamed[0];
    const size_t row_bytes = shape_bytes(&calls[0]->key->x->shape, calls[0]->key->x->dtype);
    size_t height = HEIGHT_STEP;

    while (height < (size_t)count)
        height *= HEIGHT_STEP;
    if (graph->inputs.count != 1 || graph->outputs.count != 1 ||
        shape_bytes(&result->shape, result->dtype) > STACK_MAX_RESULT_BYTES / height)
        return false;
    char *rows = graph_alloc(graph, height * row_bytes);
    for (int i = 0; rows && i < count; i++)
        memcpy(rows + (size_t)i * row_bytes, calls[i]->key->x->bytes, row_bytes);
    graph->inputs.items[0].bytes = rows;
    return pass_stack(graph, (int64_t)height);
}

/* The stats are the stack's, and say how many calls shared it. */
static struct value *share_reply(struct program *program, struct arena *arena, int index, int count)
{
    const struct result *result = program->unnamed[0];
    const size_t size_bytes = shape_bytes(&result->shape, result->dtype);
    void *bytes = arena_alloc(arena, size_bytes);

    if (!bytes || !run_output_read(&program->outputs[result->output], (size_t)index * size_bytes,
                                   bytes, size_bytes, program->graph.err))
        return NULL;
    struct value *reply = results_reply(
        program, arena,
        value_array(arena, &(struct value_array){result->dtype, result->shape, .bytes = bytes}));
    value_set(value_find(reply, "stats"), "batch", value_int(arena, count));
    return arena->exhausted ? NULL : reply;
}

void stack_run(struct engine *engine, struct pending_call *const *calls, int count)
{
    struct request request = calls[0]->request;
    struct arena arena = {0};
    struct program program;
    struct error ignored; /* each call will meet its own error when it runs alone */

    request.arena = &arena;
    program_begin(&program, engine, &request, &ignored);
    if (expand_call(&program, calls[0]->key->op, request.args) && build_program(&program) &&
        stack_graph(&program, calls, count) && evaluate_graph(&program))
        for (int i = 0; i < count; i++)
            calls[i]->reply = share_reply(&program, calls[i]->request.arena, i, count);
    program_end(&program);
    arena_clear(&arena);
}
