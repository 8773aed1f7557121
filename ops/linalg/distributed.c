/* Both algorithms look ahead: the owner of the next panel finishes it before it does anything else,
 * so that the panel is ready to travel while the others are still at work. */
#include "ops/linalg/distributed.h"

#include "core/graph/reduce.h"
#include "ops/linalg/matrix.h"
#include "ops/linalg/panels.h"

/* Right-looking, on the upper triangle. A lower factor is that of the transpose, transposed. */
struct factoring {
    struct panels panels;
    const struct tensor *node;
    const struct distributed_factoring *how;
    struct want *squares, *rests; /* of each panel: on the diagonal, and to the right of it */
    struct holding *infos;        /* each is an item of one vector */
};

static void factor_panel(const struct factoring *work, int k)
{
    const struct panels *panels = &work->panels;
    struct tensor **square = &work->squares[k].tensor, **rest = &work->rests[k].tensor;
    const bool is_here = panels_enter(panels, k);
    struct tensor *info = tensor_empty(panels->partition->local, DTYPE_INT32, &(struct shape){0});

    if (is_here) {
        *square = work->how->factor(work->node, *square, &info);
        info = tensor_where(info, tensor_with_int(EXPR_ADD, info, panels_start(panels, k)),
                            tensor_real(info->graph, DTYPE_INT32, INT32_MAX));
    }
    if (is_here && k + 1 < panels->count)
        *rest = matrix_solve_triangle(*square, *rest,
                                      (struct triangle_params){true, TRANSPOSE_CONJUGATE});
    work->infos[k] = (struct holding){
        panels_owner(panels, k), {{1, {1}}, {k}}, tensor_reshape(info, &(struct shape){1, {1}})};
}

/* `found` is the rest of panel k. */
static void update_panel(const struct factoring *work, int j, int k, struct tensor *found)
{
    const struct panels *panels = &work->panels;
    const int64_t first = panels_start(panels, j) - panels_start(panels, k + 1);
    const int64_t end = panels_start(panels, j + 1) - panels_start(panels, k + 1);
    struct tensor **square = &work->squares[j].tensor, **rest = &work->rests[j].tensor;
    const int columns = found->shape.ndim - 1;

    if (!panels_enter(panels, j))
        return;
    struct tensor *above = tensor_slice(found, columns, first, end - first, 1);
    *square = matrix_subtract_gram(*square, above, true);
    if (j + 1 < panels->count)
        *rest = matrix_multiply(*rest, -1, above, TRANSPOSE_CONJUGATE,
                                tensor_slice(found, columns, end, matrix_columns(found) - end, 1),
                                TRANSPOSE_NO, 1);
}

static void deal_triangle(const struct factoring *work, const struct spread *a)
{
    const struct panels *panels = &work->panels;
    const int64_t order = panels_start(panels, panels->count);

    for (int k = 0; k < panels->count; k++) {
        const int64_t start = panels_start(panels, k), end = panels_start(panels, k + 1);

        work->squares[k] =
            (struct want){a, panels_owner(panels, k), panels_box(panels, &a->shape, k, start, end)};
        work->rests[k] =
            (struct want){a, panels_owner(panels, k), panels_box(panels, &a->shape, k, end, order)};
    }
    wants_fetch(panels->partition, work->squares, 2 * (size_t)panels->count);
    /* Now, or a block would be read from the input only when its first update comes. */
    for (int i = 0; !panels->partition->local->failed && i < 2 * panels->count; i++)
        work->squares[i].tensor = tensor_whole(work->squares[i].tensor);
}

/* The blocks go back to where the input's were, onto zeros or onto its other triangle. */
static struct spread collect_factor(const struct factoring *work, const struct spread *x)
{
    struct partition *partition = work->panels.partition;
    struct spread factor = panels_collect(&work->panels, x, work->squares, 2 * work->panels.count);
    const struct spread result = spread_lay(partition, x, x->sharding);
    struct want *wants = wants_new(partition, (size_t)result.count);

    factor = work->how->upper ? factor : spread_transposed(partition, &factor);
    for (int i = 0; wants && i < result.count; i++) {
        const struct holding *holding = &result.holdings[i];

        partition_enter(partition, holding->member);
        wants[i] = (struct want){&factor, holding->member, holding->box, .tensor = holding->tensor};
        if (work->how->clean)
            wants[i].tensor = tensor_broadcast(tensor_zero(holding->tensor), &holding->box.shape);
        wants[i].tensor = tensor_whole(wants[i].tensor);
    }
    wants_fetch(partition, wants, (size_t)result.count);
    for (int i = 0; wants && i < result.count; i++)
        result.holdings[i].tensor = wants[i].tensor;
    return result;
}

/* The first panel that fails decides. */
static struct spread collect_info(const struct factoring *work, const struct shape *shape)
{
    struct partition *partition = work->panels.partition;
    const struct spread all = {SPREAD_CUT,
                               DTYPE_INT32,
                               {1, {work->panels.count}},
                               .count = work->panels.count,
                               work->infos};
    const struct sharding *everyone =
        partition_alike(partition, work->panels.members, shape, REPLICATED);
    const struct spread copies = spread_lay(partition, &all, everyone);
    const struct spread info = spread_new(partition, DTYPE_INT32, shape, everyone);

    for (int i = 0; i < info.count; i++) {
        partition_enter(partition, info.holdings[i].member);
        struct tensor *least = tensor_reduce_all(copies.holdings[i].tensor, REDUCER_MIN);
        info.holdings[i].tensor = tensor_reshape(
            tensor_where(tensor_with_int(EXPR_LESS, least, INT32_MAX), least, tensor_zero(least)),
            shape);
    }
    return info;
}

bool distributed_cholesky(struct partition *partition, const struct tensor *node,
                          const struct distributed_factoring *how, struct spread *results)
{
    const struct spread *x = partition_value(partition, node->inputs[0]);
    struct factoring work = {.node = node, how};
    const struct panels *panels = &work.panels;

    if (!panels_begin(&work.panels, partition, node, x->sharding))
        return false;
    const struct spread a = how->upper ? *x : spread_transposed(partition, x);
    work.squares = wants_new(partition, 2 * (size_t)panels->count);
    work.infos = graph_alloc(partition->local, (size_t)panels->count * sizeof *work.infos);
    if (!work.infos)
        return false;
    work.rests = work.squares + panels->count;
    deal_triangle(&work, &a);
    factor_panel(&work, 0);
    for (int k = 0; k + 1 < panels->count; k++) {
        const struct want *copies =
            panels_broadcast(panels, k, work.rests[k].tensor, k + 1, panels->count);

        if (!copies)
            return false;
        for (int j = k + 1; j < panels->count; j++) {
            update_panel(&work, j, k, copies[j % panels->members->count].tensor);
            if (j == k + 1)
                factor_panel(&work, j);
        }
    }
    results[0] = collect_factor(&work, x);
    results[1] = collect_info(&work, &node->more_results[0].shape);
    return true;
}

/* By the rows of the matrix that is applied, which may be the transpose of the one that is given.
 * Steps count from the panel that needs no other. */
struct solving {
    struct panels panels;
    struct triangle_params how;
    bool is_turned, goes_up;
    struct want *rows, *sides; /* of each panel; the first are as the matrix is given */
};

static int panel_at(const struct solving *work, int step)
{
    return work->goes_up ? work->panels.count - 1 - step : step;
}

/* The block of panel j that meets the solution's panel k. */
static struct tensor *block_of(const struct solving *work, int j, int k)
{
    const struct want *row = &work->rows[j];
    const int axis = row->box.shape.ndim - 1 - work->is_turned;
    const struct box block =
        box_cut(row->box, axis, panels_start(&work->panels, k), panels_start(&work->panels, k + 1));

    return box_crop(row->tensor, &row->box, &block);
}

static void solve_panel(const struct solving *work, int k)
{
    if (panels_enter(&work->panels, k))
        work->sides[k].tensor =
            matrix_solve_any_triangle(block_of(work, k, k), work->sides[k].tensor, work->how);
}

static void deal_system(const struct solving *work, const struct spread *a, const struct spread *b)
{
    const struct panels *panels = &work->panels;
    const int last = a->shape.ndim - 1;

    for (int k = 0; k < panels->count; k++) {
        const int64_t start = panels_start(panels, k), end = panels_start(panels, k + 1);
        const struct box rows = box_cut(box_of(&a->shape), last - !work->is_turned, start, end);

        work->rows[k] =
            (struct want){a, panels_owner(panels, k),
                          box_cut(rows, last - work->is_turned, work->goes_up ? start : 0,
                                  work->goes_up ? a->shape.dims[last] : end)};
        work->sides[k] =
            (struct want){b, panels_owner(panels, k),
                          panels_box(panels, &b->shape, k, 0, b->shape.dims[b->shape.ndim - 1])};
    }
    wants_fetch(panels->partition, work->rows, 2 * (size_t)panels->count);
}

bool distributed_solve(struct partition *partition, const struct tensor *node,
                       struct spread *results)
{
    const struct spread *a = partition_value(partition, node->inputs[0]);
    const struct spread *b = partition_value(partition, node->inputs[1]);
    const int rows_axis = node->shape.ndim - 2;
    struct solving work = {.how = *(const struct triangle_params *)node->params};
    const struct panels *panels = &work.panels;

    if ((a->kind != SPREAD_CUT && spread_axis(b) != rows_axis) ||
        !panels_begin(&work.panels, partition, node, (a->kind == SPREAD_CUT ? a : b)->sharding))
        return false;
    work.is_turned = work.how.trans != TRANSPOSE_NO;
    work.goes_up = work.how.upper != work.is_turned;
    work.rows = wants_new(partition, 2 * (size_t)panels->count);
    if (!work.rows)
        return false;
    work.sides = work.rows + panels->count;
    deal_system(&work, a, b);
    solve_panel(&work, panel_at(&work, 0));
    for (int step = 0; step + 1 < panels->count; step++) {
        const int k = panel_at(&work, step);
        const struct want *copies =
            panels_broadcast(panels, k, work.sides[k].tensor, work.goes_up ? 0 : k + 1,
                             work.goes_up ? k : panels->count);

        for (int later = step + 1; copies && later < panels->count; later++) {
            const int j = panel_at(&work, later);

            if (panels_enter(panels, j))
                work.sides[j].tensor =
                    matrix_multiply(work.sides[j].tensor, -1, block_of(&work, j, k), work.how.trans,
                                    copies[j % panels->members->count].tensor, TRANSPOSE_NO, 1);
            if (later == step + 1)
                solve_panel(&work, j);
        }
    }
    const struct spread x = panels_collect(panels, b, work.sides, panels->count);
    *results = spread_lay(partition, &x,
                          b->kind == SPREAD_CUT
                              ? b->sharding
                              : partition_evenly(partition, panels->members, &b->shape, rows_axis));
    return true;
}
