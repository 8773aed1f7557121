/* Takes each row of a chain through its stages, with FFTW between them. */
#include <math.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stream.h"
#include "kernels/cpu/walk.h"

enum { ROW_ALIGNMENT = 64 };

struct run {
    const struct chain_work *work;
    struct chain_stages stages;
    struct expr exprs[CHAIN_MAX_TRANSFORMS + 1]; /* one row of each stage */
    struct backend_fft *plans[2];                /* forward and inverse */
    char *values, *transformed;                  /* a row before a transform, and after it */
    struct nest rows;
    int64_t out_stride; /* along the axis */
};

/* The transform that the stage reads becomes a further input. */
static void describe_stage(struct run *run, int stage)
{
    const struct chain_work *work = run->work;
    struct expr *expr = &run->exprs[stage];
    const bool is_last = stage == run->stages.count - 1;
    int64_t length = chain_stage_length(&run->stages, stage, work->length);
    uint8_t places[EXPR_MAX_NODES] = {0};

    *expr = *work->expr;
    if (is_last)
        length = work->expr->shape.dims[work->axis];
    expr->shape = (struct shape){1, {stage == 0 ? work->given : length}};
    for (int i = 0; i < expr->input_count; i++)
        expr->inputs[i].strides[0] = expr->inputs[i].strides[work->axis];
    struct expr_input *transformed = &expr->inputs[expr->input_count++];
    *transformed = (struct expr_input){run->transformed, {1}};
    expr->node_count = 0;
    for (int i = 0; i < work->expr->node_count; i++) {
        struct expr_node node = work->expr->nodes[i];

        if (!(run->stages.items[stage].nodes >> i & 1))
            continue;
        if (expr_is_transform(node.op)) {
            transformed->data =
                run->transformed + (is_last ? work->skipped : 0) * dtype_size(node.dtype);
            node = (struct expr_node){EXPR_INPUT, node.dtype, (uint8_t)work->expr->input_count};
        }
        for (int j = 0; j < node.arg_count; j++)
            node.args[j] = places[node.args[j]];
        places[i] = (uint8_t)expr->node_count;
        expr->nodes[expr->node_count++] = node;
    }
}

static bool make_plans(struct run *run, struct backend_device *device, struct error *err)
{
    const bool is_real = expr_is_real_transform(run->stages.first);
    struct fft_cost cost;

    for (int stage = 0; stage < MIN(run->stages.count - 1, 2); stage++) {
        const bool inverse = chain_stage_is_spectrum(&run->stages, stage);
        const enum fft_type real_type = inverse ? FFT_TO_REAL : FFT_FROM_REAL;
        const struct fft_layout layout = {is_real ? real_type : FFT_COMPLEX,
                                          run->stages.real == DTYPE_FLOAT64, .rank = 1,
                                          .lengths = {run->work->length}, .batch = 1};

        run->plans[inverse] = cpu_fft_create(device, &layout, &cost, err);
        if (!run->plans[inverse])
            return false;
    }
    return true;
}

static void begin_row(struct walk *walk, const struct run *run, int stage, int64_t row,
                      int64_t out_stride)
{
    const bool is_last = stage == run->stages.count - 1;

    walk_begin(walk, &run->exprs[stage], 0, (const int64_t[MAX_DIMS]){out_stride});
    for (int loop = run->rows.rank - 1; loop >= 0; row /= run->rows.dims[loop--])
        for (int i = 0; i < EXPR_OUTPUT + is_last; i++)
            walk->row_offsets[i] += row % run->rows.dims[loop] * run->rows.strides[loop][i];
}

static void store_row(struct walk *walk, void *out)
{
    while (walk_next(walk))
        block_store(walk_results(walk), expr_dtype(&walk->expr), out, walk->offsets[EXPR_OUTPUT],
                    walk->count);
}

static double combine(enum expr_op op, double total, double value)
{
    if (op == EXPR_ADD)
        return total + value;
    return isnan(value) || (op == EXPR_MAXIMUM ? value > total : value < total) ? value : total;
}

/* `step` is 0 for one total of all the items, and 1 for a total of each. */
static void combine_row(struct walk *walk, const struct chain_work *work, int64_t first,
                        int64_t step)
{
    const int64_t parts = 1 + dtype_is(expr_dtype(&walk->expr), KIND_COMPLEX);
    double *totals = (double *)work->out + first * parts;

    while (walk_next(walk))
        for (int i = 0; i < walk->count; i++, totals += step * parts) {
            totals[0] = combine(work->combine, totals[0], walk_results(walk)[i].re);
            if (parts > 1)
                totals[1] += walk_results(walk)[i].im;
        }
}

static bool run_row(const struct run *run, int64_t row, struct error *err)
{
    const struct chain_work *work = run->work;
    const int last = run->stages.count - 1;
    struct walk walk;

    if (work->given < chain_stage_length(&run->stages, 0, work->length))
        memset(run->values, 0, (size_t)(run->transformed - run->values));
    for (int stage = 0; stage < last; stage++) {
        const bool inverse = chain_stage_is_spectrum(&run->stages, stage);

        begin_row(&walk, run, stage, row, 1);
        store_row(&walk, run->values);
        if (!cpu_fft_now(
                &(struct fft_work){run->plans[inverse], inverse, run->values, run->transformed},
                err))
            return false;
    }
    begin_row(&walk, run, last, row, run->out_stride);
    switch (work->ending) {
    case CHAIN_STORE:
        store_row(&walk, work->out);
        break;
    case CHAIN_REDUCE_ALONG:
        combine_row(&walk, work, row, 0);
        break;
    case CHAIN_REDUCE_ACROSS:
        combine_row(&walk, work,
                    (row / work->group_rows * work->parts + row % work->group_rows % work->parts) *
                        walk.remaining,
                    1);
        break;
    }
    return true;
}

static void start_totals(const struct chain_work *work, int64_t row_count)
{
    const double extreme = work->combine == EXPR_MAXIMUM ? -INFINITY : INFINITY;
    const int64_t count = work->ending == CHAIN_REDUCE_ALONG
                              ? row_count
                              : shape_count(&work->expr->shape) / work->group_rows * work->parts;

    for (int64_t i = 0; i < count * (1 + dtype_is(expr_dtype(work->expr), KIND_COMPLEX)); i++)
        ((double *)work->out)[i] = work->combine == EXPR_ADD ? 0 : extreme;
}

bool cpu_fft_chain(struct launch *launch, const struct chain_work *work, struct error *err)
{
    const struct shape *shape = &work->expr->shape;
    struct run run = {work, chain_find_stages(work->expr->nodes, work->expr->node_count)};
    const size_t row_bytes =
        align_up((size_t)work->length * 2 * dtype_size(run.stages.real), ROW_ALIGNMENT);

    if (!cpu_launch_begin(launch)) {
        launch->scratch_bytes = 2 * row_bytes;
        return true;
    }
    run.values = launch->scratch;
    run.transformed = run.values + row_bytes;
    run.out_stride = work->out_strides[work->axis];
    expr_nest(work->expr, shape_all_axes(shape) & ~(1U << work->axis), work->out_strides,
              &run.rows);
    for (int stage = 0; stage < run.stages.count; stage++)
        describe_stage(&run, stage);
    if (work->ending != CHAIN_STORE)
        start_totals(work, run.rows.count);
    bool ok = make_plans(&run, launch->device, err);
    for (int64_t row = 0; ok && row < run.rows.count; row++)
        ok = run_row(&run, row, err);
    cpu_fft_destroy(run.plans[0]);
    cpu_fft_destroy(run.plans[1]);
    return ok;
}
