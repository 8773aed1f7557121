#include "core/tensor_kernels.h"

#include <string.h>

/* An expression whose addresses are filled in when its task runs. */
struct bound_expr {
    struct expr expr;
    struct place {
        const struct slot *slot;
        int64_t offset_bytes;
    } inputs[EXPR_MAX_INPUTS], tables[EXPR_MAX_TABLES];
};

struct kernel_task {
    struct bound_expr bound;
    const struct tensor *out, *offsets, *status;
    axis_set axes;
    int axis;
    struct reducer reducer;
    enum scatter_mode mode;
};

static int add_input(struct bound_expr *bound, const struct tensor *x)
{
    struct expr *expr = &bound->expr;
    const int ref = expr->input_count++, added = expr->shape.ndim - x->shape.ndim;

    bound->inputs[ref] = (struct place){x->slot, x->offset * (int64_t)dtype_size(x->dtype)};
    for (int i = 0; i < x->shape.ndim; i++)
        expr->inputs[ref].strides[added + i] = x->shape.dims[i] == 1 ? 0 : x->strides[i];
    return ref;
}

static int add_node(struct task *task, struct bound_expr *bound, struct tensor *x)
{
    struct expr *expr = &bound->expr;
    struct expr_node node = {.op = x->op, .dtype = x->dtype, .arg_count = x->arg_count};

    if (x->visit == x->graph->visit)
        return x->node;
    for (int i = 0; i < x->arg_count; i++)
        node.args[i] = add_node(task, bound, x->args[i]);
    task_use_slot(task, x->slot);
    if (x->op == EXPR_INPUT || x->op == EXPR_INDEX) {
        node.ref = add_input(bound, x);
    } else if (x->op == EXPR_SCALAR) {
        node.ref = expr->scalar_count++;
        expr->scalars[node.ref] = x->value;
    } else if (x->op == EXPR_GATHER || x->op == EXPR_SEARCH) {
        node.ref = expr->table_count++;
        expr->tables[node.ref].count = x->table_count;
        bound->tables[node.ref] = (struct place){x->slot, x->offset};
    }
    x->visit = x->graph->visit;
    x->node = expr->node_count++;
    expr->nodes[x->node] = node;
    return x->node;
}

static const struct expr *resolve(struct task *task)
{
    struct bound_expr *bound = &((struct kernel_task *)task->context)->bound;

    for (int i = 0; i < bound->expr.input_count; i++)
        if (bound->inputs[i].slot)
            bound->expr.inputs[i].data =
                slot_data(bound->inputs[i].slot) + bound->inputs[i].offset_bytes;
    for (int i = 0; i < bound->expr.table_count; i++)
        bound->expr.tables[i].data =
            slot_data(bound->tables[i].slot) + bound->tables[i].offset_bytes;
    return &bound->expr;
}

/* Returns NULL if the graph has failed, or there is nothing to write. */
static struct task *add_kernel(bool (*run)(struct task *, struct error *), struct tensor *x,
                               const struct shape *shape, const struct tensor *out)
{
    if (shape_count(&out->shape) == 0)
        return NULL;
    /* Computing a shared part since `x` was built may have added to its inputs. */
    tensor_fit_in_kernel(x);
    struct task *task = graph_add_task(x->graph, run, NULL, sizeof(struct kernel_task));
    if (!task)
        return NULL;
    struct kernel_task *kernel = task->context;
    kernel->out = out;
    kernel->bound.expr.shape = *shape;
    x->graph->visit++;
    add_node(task, &kernel->bound, x);
    task_use_slot(task, out->slot);
    return task;
}

static bool run_map(struct task *task, struct error *err)
{
    const struct tensor *out = ((const struct kernel_task *)task->context)->out;
    struct map_job job = {resolve(task), {tensor_data(out), out->dtype, out->shape, {0}}};

    memcpy(job.out.strides, out->strides, sizeof out->strides);
    return task->device->backend->map(&task->launch, &job, err);
}

void tensor_assign(struct tensor *to, struct tensor *from)
{
    /* The task keeps a window of its own, so that the caller may go on adjusting `to`. */
    const struct tensor *out = tensor_window(to);

    add_kernel(run_map, tensor_cast(from, to->dtype), &out->shape, out);
}

static bool run_reduce(struct task *task, struct error *err)
{
    const struct kernel_task *kernel = task->context;
    const struct reduce_job job = {resolve(task), kernel->axes, kernel->reducer,
                                   tensor_data(kernel->out)};

    return task->device->backend->reduce(&task->launch, &job, err);
}

struct tensor *tensor_reduce(struct tensor *x, axis_set axes, struct reducer reducer)
{
    struct shape kept = {0};

    for (int i = 0; i < x->shape.ndim; i++)
        if (!(axes >> i & 1))
            kept.dims[kept.ndim++] = x->shape.dims[i];
    struct tensor *out = tensor_empty(x->graph, reducer_dtype(reducer.kind, x->dtype), &kept);
    struct task *task = add_kernel(run_reduce, x, &x->shape, out);
    if (task) {
        struct kernel_task *kernel = task->context;

        kernel->axes = axes;
        kernel->reducer = reducer;
    }
    return out;
}

struct tensor *tensor_reduce_all(struct tensor *x, enum reducer_kind kind)
{
    return tensor_reduce(x, shape_all_axes(&x->shape), (struct reducer){.kind = kind});
}

static bool run_scan(struct task *task, struct error *err)
{
    const struct kernel_task *kernel = task->context;
    const struct scan_job job = {resolve(task), kernel->axis, tensor_data(kernel->out)};

    return task->device->backend->scan(&task->launch, &job, err);
}

struct tensor *tensor_running_sum(struct tensor *x, int axis)
{
    struct tensor *out = tensor_empty(x->graph, x->dtype, &x->shape);
    struct task *task = add_kernel(run_scan, x, &x->shape, out);

    if (task)
        ((struct kernel_task *)task->context)->axis = axis;
    return out;
}

static bool run_segment(struct task *task, struct error *err)
{
    const struct kernel_task *kernel = task->context;
    const struct segment_job job = {resolve(task),
                                    kernel->reducer,
                                    tensor_data(kernel->offsets),
                                    kernel->out->shape.dims[0],
                                    tensor_data(kernel->out),
                                    tensor_data(kernel->status)};

    return task->device->backend->segment(&task->launch, &job, err);
}

struct tensor *tensor_segment_reduce(struct tensor *x, struct tensor *offsets,
                                     struct reducer reducer, struct tensor **status)
{
    struct shape shape = x->shape;

    shape.dims[0] = offsets->shape.dims[0] - 1;
    offsets = tensor_dense(tensor_cast(offsets, DTYPE_INT64));
    *status = tensor_empty(x->graph, DTYPE_INT64, &(struct shape){0});
    struct tensor *out = tensor_empty(x->graph, reducer_dtype(reducer.kind, x->dtype), &shape);
    struct task *task = add_kernel(run_segment, x, &x->shape, out);
    if (!task) {
        *status = NULL;
        return out;
    }
    struct kernel_task *kernel = task->context;
    kernel->reducer = reducer;
    kernel->offsets = offsets;
    kernel->status = *status;
    task_use_slot(task, offsets->slot);
    task_use_slot(task, (*status)->slot);
    return out;
}

static bool run_scatter(struct task *task, struct error *err)
{
    const struct kernel_task *kernel = task->context;
    const struct scatter_job job = {resolve(task), kernel->mode, tensor_data(kernel->out),
                                    kernel->out->shape.dims[0]};

    return task->device->backend->scatter(&task->launch, &job, err);
}

struct tensor *tensor_scatter(struct tensor *values, struct tensor *positions, int64_t count,
                              enum scatter_mode mode)
{
    struct tensor *out = tensor_empty(values->graph, values->dtype, &(struct shape){1, {count}});
    struct tensor *placed = tensor_place(values, positions);

    tensor_assign(out, tensor_zero(out));
    struct task *task =
        shape_count(&placed->shape) ? add_kernel(run_scatter, placed, &placed->shape, out) : NULL;
    if (task)
        ((struct kernel_task *)task->context)->mode = mode;
    return out;
}

struct tensor *tensor_first_true(struct tensor *bad)
{
    int64_t strides[MAX_DIMS];

    shape_dense_strides(&bad->shape, strides);
    struct tensor *position = tensor_index(bad->graph, &bad->shape, strides);
    return tensor_reduce_all(tensor_where(bad, position, tensor_int(bad->graph, STATUS_OK)),
                             REDUCER_MIN);
}

void tensor_check(struct tensor *status, struct check check)
{
    struct graph *graph = status->graph;

    check.slot = tensor_whole(status)->slot;
    check.step = graph->step;
    check.next = NULL;
    struct check *added = graph_alloc(graph, sizeof *added);
    if (!added)
        return;
    *added = check;
    *graph->check_end = added;
    graph->check_end = &added->next;
}
