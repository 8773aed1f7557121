#include "core/graph/lowering/lowering.h"

#include <string.h>

#include "core/graph/storage.h"

/* What a launch costs beyond its work, and a node of an expression for each element. */
enum { LAUNCH_US = 3, FLOPS_PER_NODE = 4 };
enum { MAX_STEPS = EXPR_MAX_NODES + 1, MAX_LEAVES = EXPR_MAX_INPUTS + EXPR_MAX_TABLES };

struct emitter {
    struct lowering *lowering;
    struct graph *graph;
    int *numbers; /* by id: a stored node's slot */
    int *places;  /* by id: a node's place in the expression at hand */
};

/* A task while its expression is written down. */
struct draft {
    struct task task;
    struct expr expr;
    struct slot_use inputs[EXPR_MAX_INPUTS], tables[EXPR_MAX_TABLES];
    int steps[MAX_STEPS];
    /* Reads of this window of `old_slot` are of the same elements of `new_slot` instead. */
    int old_slot, new_slot;
    struct window part;
};

static struct slot *slot_at(const struct emitter *emitter, int slot)
{
    return &emitter->lowering->slots.items[slot];
}

static struct slot_use use_of(const struct emitter *emitter, struct tensor *x)
{
    const int64_t offset = x->kind == NODE_WINDOW ? tensor_layout(x).offset : 0;

    return (struct slot_use){emitter->numbers[tensor_base(x)->id],
                             offset * (int64_t)dtype_size(x->dtype)};
}

static struct view view_of(enum dtype dtype, const struct window *window)
{
    struct view view = {NULL, dtype, window->shape};

    memcpy(view.strides, window->strides, sizeof view.strides);
    return view;
}

/* No more of an array is read than there is, however often its elements are. */
static void count_bytes(struct draft *draft, struct tensor *x)
{
    draft->task.moved_bytes += MIN(tensor_bytes(x), tensor_bytes(tensor_base(x)));
}

static void note_step(struct draft *draft, int step)
{
    int at = 0;

    while (at < draft->task.step_count && draft->steps[at] < step)
        at++;
    if (step < 0 || (at < draft->task.step_count && draft->steps[at] == step))
        return;
    memmove(draft->steps + at + 1, draft->steps + at,
            (size_t)(draft->task.step_count++ - at) * sizeof step);
    draft->steps[at] = step;
}

static int add_leaf(const struct emitter *emitter, struct draft *draft, struct tensor *x)
{
    struct window window = tensor_layout(x);
    const int ref = draft->expr.input_count++;

    draft->inputs[ref] = x->kind == NODE_INDEX ? (struct slot_use){-1} : use_of(emitter, x);
    window_broadcast(&window, &draft->expr.shape);
    memcpy(draft->expr.inputs[ref].strides, window.strides,
           (size_t)window.shape.ndim * sizeof *window.strides);
    if (x->kind == NODE_INDEX)
        return ref;
    if (draft->inputs[ref].slot == draft->old_slot &&
        x->dtype == draft->task.views[draft->task.input_count].dtype &&
        window_equal(&window, &draft->part))
        draft->inputs[ref].slot = draft->new_slot;
    count_bytes(draft, x);
    return ref;
}

static int add_node(const struct emitter *emitter, struct draft *draft, struct tensor *x)
{
    struct expr *expr = &draft->expr;
    struct expr_node node = {
        .op = x->op, .dtype = x->dtype, .arg_count = (uint8_t)tensor_argument_count(x)};

    if (x->kind == NODE_ELEMENTWISE && x->op == EXPR_CAST && x->dtype == x->inputs[0]->dtype)
        return add_node(emitter, draft, x->inputs[0]);
    if (x->visit == emitter->graph->visit)
        return emitter->places[x->id];
    for (int i = 0; i < node.arg_count; i++)
        node.args[i] = (uint8_t)add_node(emitter, draft, x->inputs[i]);
    if (x->kind == NODE_SCALAR) {
        node.op = EXPR_SCALAR;
        node.ref = (uint8_t)expr->scalar_count++;
        expr->scalars[node.ref] = x->index < 0 ? x->value : (union scalar){0};
        draft->task.parameters[node.ref] = x->index;
    } else if (tensor_has_table(x)) {
        node.ref = (uint8_t)expr->table_count++;
        expr->tables[node.ref].count = shape_count(&x->inputs[1]->shape);
        draft->tables[node.ref] = use_of(emitter, x->inputs[1]);
        draft->task.moved_bytes += MIN(tensor_bytes(x), tensor_bytes(x->inputs[1]));
    } else if (x->kind == NODE_ELEMENTWISE && x->op == EXPR_REDUCE) {
        node.ref = (uint8_t)x->index;
    } else if (x->kind != NODE_ELEMENTWISE) {
        node.op = x->kind == NODE_INDEX ? EXPR_INDEX : EXPR_INPUT;
        node.ref = (uint8_t)add_leaf(emitter, draft, x);
    }
    if (tensor_is_expression(x))
        note_step(draft, x->step);
    x->visit = emitter->graph->visit;
    emitter->places[x->id] = expr->node_count;
    expr->nodes[expr->node_count] = node;
    return expr->node_count++;
}

static void add_expression(const struct emitter *emitter, struct draft *draft, struct tensor *x)
{
    draft->expr.shape = x->shape;
    emitter->graph->visit++;
    add_node(emitter, draft, x);
}

static bool begin(const struct emitter *emitter, struct draft *draft,
                  const struct primitive *primitive, struct device *device, int input_count,
                  int result_count)
{
    const size_t operands = (size_t)input_count + (size_t)result_count;

    *draft = (struct draft){
        .task = {.primitive = primitive,
                 .device = device,
                 .timing = primitive->is_blocking ? TASK_BLOCKING : TASK_ENQUEUED,
                 .input_count = input_count,
                 .result_count = result_count,
                 .uses = lowering_keep(emitter->lowering, NULL,
                                       (operands + MAX_LEAVES + 1) * sizeof(struct slot_use)),
                 .views = lowering_keep(emitter->lowering, NULL, operands * sizeof(struct view)),
                 .copied_slot = -1,
                 .step = emitter->graph->step},
        .old_slot = -1,
    };
    for (size_t i = 0; !emitter->graph->failed && i < operands; i++)
        draft->task.uses[i].slot = -1;
    note_step(draft, draft->task.step);
    return !emitter->graph->failed;
}

static void set_result(struct draft *draft, int result, int slot, const struct tensor_type *type)
{
    const struct window window = window_of(&type->shape);

    draft->task.uses[draft->task.input_count + result].slot = slot;
    draft->task.views[draft->task.input_count + result] = view_of(type->dtype, &window);
    draft->task.moved_bytes += shape_bytes(&type->shape, type->dtype);
}

static double estimate_us(const struct emitter *emitter, const struct task *task, double flops)
{
    const struct device_facts *facts =
        &(task->device ? task->device : emitter->graph->context->pool->devices)->facts;
    bool crosses = false;

    for (int i = 0; i < task->use_count; i++)
        crosses |= task->uses[i].slot >= 0 && !slot_at(emitter, task->uses[i].slot)->device;
    return LAUNCH_US + flops / facts->flops_per_us +
           (double)task->moved_bytes / (crosses ? facts->link_bytes_per_us : facts->bytes_per_us);
}

static void finish(const struct emitter *emitter, struct draft *draft, double flops)
{
    struct lowering *lowering = emitter->lowering;
    struct task *task = &draft->task;
    const struct expr *expr = &draft->expr;

    task->use_count = task->input_count + task->result_count;
    for (int i = 0; i < expr->input_count; i++)
        task->uses[task->use_count++] = draft->inputs[i];
    for (int i = 0; i < expr->table_count; i++)
        task->uses[task->use_count++] = draft->tables[i];
    task->uses[task->use_count++].slot = -1;
    if (expr->node_count > 0)
        task->expr = lowering_keep(lowering, expr, sizeof *expr);
    task->steps =
        lowering_keep(lowering, draft->steps, (size_t)task->step_count * sizeof *task->steps);
    task->cost_us =
        estimate_us(emitter, task,
                    flops + (double)shape_count(&expr->shape) * expr->node_count * FLOPS_PER_NODE);
    if (!emitter->graph->failed)
        (void)GRAPH_APPEND(emitter->graph, lowering->tasks, *task);
}

/* Of one whole slot to another of the same size. */
static void emit_copy(const struct emitter *emitter, int to, int from)
{
    struct device *device = slot_at(emitter, to)->device ? slot_at(emitter, to)->device
                                                         : slot_at(emitter, from)->device;
    const struct tensor_type bytes = {DTYPE_UINT8,
                                      {1, {(int64_t)slot_at(emitter, to)->size_bytes}}};
    struct draft draft;

    if (bytes.shape.dims[0] == 0 ||
        !begin(emitter, &draft, device ? &primitive_move : &primitive_store_on_host, device, 1, 1))
        return;
    set_result(&draft, 0, to, &bytes);
    draft.task.uses[0].slot = draft.task.copied_slot = from;
    draft.task.views[0] = draft.task.views[1];
    draft.task.moved_bytes *= 2;
    finish(emitter, &draft, 0);
}

/* Gives a result the contents of the input that it overwrites. */
static void emit_fill(const struct emitter *emitter, int slot, struct tensor *x)
{
    const struct tensor_type type = tensor_type_of(x);
    struct draft draft;

    if (tensor_base(x)->kind == NODE_EMPTY || shape_count(&x->shape) == 0)
        return;
    if (tensor_is_whole(x)) {
        emit_copy(emitter, slot, use_of(emitter, x).slot);
    } else if (begin(emitter, &draft, &primitive_store, slot_at(emitter, slot)->device, 1, 1)) {
        set_result(&draft, 0, slot, &type);
        add_expression(emitter, &draft, x);
        finish(emitter, &draft, 0);
    }
}

static struct device *device_of(const struct emitter *emitter, const struct tensor *node)
{
    if (node->primitive == &primitive_move)
        return &emitter->graph->context->pool->devices[*(const int64_t *)node->params];
    for (int i = 0; i < node->result_count; i++)
        if (tensor_result_type(node, i).device)
            return tensor_result_type(node, i).device;
    return node->primitive == &primitive_move_into ? node->inputs[0]->device : NULL;
}

/* An update may read what it replaces. Its result holds that too, so its input can die before. */
static void describe_update(const struct emitter *emitter, struct draft *draft,
                            const struct tensor *node)
{
    draft->part = window_unpack(node->params);
    draft->task.moved_bytes = shape_bytes(&draft->part.shape, node->dtype);
    if (tensor_is_whole(node->inputs[1])) {
        draft->old_slot = use_of(emitter, node->inputs[1]).slot;
        draft->new_slot = emitter->numbers[node->id];
    }
}

static void emit_primitive(const struct emitter *emitter, const struct tensor *node)
{
    const struct primitive *primitive = node->primitive;
    const int first = emitter->numbers[node->id];
    struct draft draft;

    for (int i = 0; i < node->input_count; i++)
        if (primitive_form(primitive, i) == FORM_OVERWRITTEN)
            emit_fill(emitter, first + primitive->overwritten_by[i], node->inputs[i]);
    if ((shape_count(&node->shape) == 0 && !primitive->has_effect) ||
        !begin(emitter, &draft, primitive, device_of(emitter, node), node->input_count,
               node->result_count))
        return;
    draft.task.params = lowering_keep(emitter->lowering, node->params, node->params_bytes);
    for (int i = 0; i < node->result_count; i++) {
        const struct tensor_type type = tensor_result_type(node, i);

        set_result(&draft, i, first + i, &type);
    }
    if (primitive == &primitive_update)
        describe_update(emitter, &draft, node);
    for (int i = 0; i < node->input_count; i++) {
        struct tensor *x = node->inputs[i];
        const struct window window = tensor_layout(x);

        if (primitive_form(primitive, i) == FORM_FUSED) {
            add_expression(emitter, &draft, x);
        } else if (primitive_form(primitive, i) != FORM_OVERWRITTEN) {
            draft.task.uses[i] = use_of(emitter, x);
            draft.task.views[i] = view_of(x->dtype, &window);
            count_bytes(&draft, x);
        }
    }
    if ((primitive == &primitive_store || primitive == &primitive_store_on_host) &&
        tensor_is_whole(node->inputs[0]))
        draft.task.copied_slot = use_of(emitter, node->inputs[0]).slot;
    finish(emitter, &draft, primitive->flops ? primitive->flops(node) : 0);
}

static void emit_node(const struct emitter *emitter, const struct tensor *node)
{
    struct lowering *lowering = emitter->lowering;

    if (node->kind == NODE_RESULT)
        emitter->numbers[node->id] = emitter->numbers[node->inputs[0]->id] + node->index;
    if (node->kind != NODE_INPUT && node->kind != NODE_EMPTY && node->kind != NODE_PRIMITIVE)
        return;
    emitter->numbers[node->id] = lowering->slots.count;
    for (int i = 0; i < MAX(node->result_count, 1); i++) {
        const struct tensor_type type = tensor_result_type(node, i);

        lowering_add_slot(lowering, type.device, shape_bytes(&type.shape, type.dtype));
    }
    if (emitter->graph->failed)
        return;
    if (node->kind == NODE_PRIMITIVE) {
        emit_primitive(emitter, node);
        /* What the first pass of a loop uploads stays for the others. */
        if (emitter->graph->context->repeats && lowering->mode == LOWER_WHOLE &&
            node->primitive == &primitive_move && !node->inputs[0]->device &&
            tensor_base(node->inputs[0])->kind == NODE_INPUT)
            slot_at(emitter, emitter->numbers[node->id])->use = SLOT_KEPT;
    } else if (node->kind == NODE_INPUT) {
        slot_at(emitter, emitter->numbers[node->id])->home = SLOT_INPUT;
        slot_at(emitter, emitter->numbers[node->id])->index = node->index;
    }
}

static void emit_output(const struct emitter *emitter, const struct graph_output *output, int *slot)
{
    *slot = use_of(emitter, output->target ? output->target : output->tensor).slot;
    emitter->graph->step = output->tensor->step;
    if (output->target && *slot != use_of(emitter, output->tensor).slot)
        emit_copy(emitter, *slot, use_of(emitter, output->tensor).slot);
    if (output->use == OUTPUT_KEPT)
        slot_at(emitter, *slot)->use = SLOT_KEPT;
    else if (output->use == OUTPUT_FETCHED && slot_at(emitter, *slot)->use != SLOT_KEPT)
        slot_at(emitter, *slot)->use = SLOT_FETCHED;
}

void lowering_emit(struct lowering *lowering)
{
    struct graph *graph = lowering->graph;
    struct plan *plan = lowering->plan;
    const size_t list_bytes = (size_t)graph->node_count * sizeof(int);
    const struct emitter emitter = {lowering, graph, graph_alloc(graph, list_bytes),
                                    graph_alloc(graph, list_bytes)};

    plan->output_count = graph->outputs.count;
    plan->outputs =
        lowering_keep(lowering, NULL, (size_t)plan->output_count * sizeof *plan->outputs);
    for (const struct tensor *node = graph->first; node && !graph->failed; node = node->next) {
        graph->step = node->step;
        emit_node(&emitter, node);
    }
    for (int i = 0; !graph->failed && i < plan->output_count; i++)
        emit_output(&emitter, &graph->outputs.items[i], &plan->outputs[i]);
    graph->step = -1;
}
