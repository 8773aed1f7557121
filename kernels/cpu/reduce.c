/* Kernels that accumulate. Each walks its expression with the reduced axes innermost, so that every
 * result comes from one run of consecutive items. */
#include "kernels/cpu/accumulator.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stream.h"
#include "kernels/cpu/walk.h"

static void reduce_run(struct walk *walk, const struct accumulator *empty, int64_t length,
                       void *out, int64_t out_offset)
{
    struct accumulator total = *empty;

    while (total.seen < length) {
        const union scalar *items;
        const int count = walk_take(walk, length - total.seen, &items);

        accumulator_add(&total, items, count);
    }
    const union scalar result = accumulator_result(&total);
    block_store(&result, reducer_dtype(total.reducer.kind, total.dtype), out, &out_offset, 1);
}

bool cpu_reduce(struct launch *launch, const struct reduce_work *work, struct error *err)
{
    const struct shape *shape = &work->expr->shape;
    const struct accumulator empty = accumulator_empty(work->reducer, expr_dtype(work->expr));
    int64_t run_count = 1, run_length = 1;
    struct walk walk;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int axis = 0; axis < shape->ndim; axis++)
        *(work->axes >> axis & 1 ? &run_length : &run_count) *= shape->dims[axis];
    walk_begin(&walk, work->expr, work->axes, NULL);
    for (int64_t run = 0; run < run_count; run++)
        reduce_run(&walk, &empty, run_length, work->out, run);
    return true;
}

bool cpu_scan(struct launch *launch, const struct scan_work *work, struct error *err)
{
    const enum dtype dtype = expr_dtype(work->expr);
    const struct accumulator empty = accumulator_empty((struct reducer){work->kind}, dtype);
    struct accumulator total = empty;
    int64_t strides[MAX_DIMS];
    union scalar sums[BLOCK_LENGTH];
    struct walk walk;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    shape_dense_strides(&work->expr->shape, strides);
    walk_begin(&walk, work->expr, (axis_set)1 << work->axis, strides);
    while (walk_next(&walk)) {
        for (int i = 0; i < walk.count; i++) {
            if (total.seen == work->expr->shape.dims[work->axis])
                total = empty;
            accumulator_add(&total, &walk_results(&walk)[i], 1);
            sums[i] = accumulator_result(&total);
        }
        block_store(sums, dtype, work->out, walk.offsets[EXPR_OUTPUT], walk.count);
    }
    return true;
}

static int64_t first_bad_offset(const struct segment_work *work)
{
    int64_t previous = 0;

    for (int64_t i = 0; i <= work->list_count; i++) {
        if (work->offsets[i] < previous || work->offsets[i] > work->expr->shape.dims[0])
            return i;
        previous = work->offsets[i];
    }
    return STATUS_OK;
}

static void skip_run(struct walk *walk, int64_t length)
{
    const union scalar *items;

    while (length > 0)
        length -= walk_take(walk, length, &items);
}

bool cpu_segment(struct launch *launch, const struct segment_work *work, struct error *err)
{
    const struct shape *shape = &work->expr->shape;
    const int64_t *offsets = work->offsets, width = shape_span(shape, 1, shape->ndim);
    const struct accumulator empty = accumulator_empty(work->reducer, expr_dtype(work->expr));
    struct walk walk;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    *work->status = first_bad_offset(work);
    if (*work->status != STATUS_OK)
        return true;
    walk_begin(&walk, work->expr, 1, NULL);
    for (int64_t column = 0; column < width; column++) {
        skip_run(&walk, offsets[0]);
        for (int64_t list = 0; list < work->list_count; list++)
            reduce_run(&walk, &empty, offsets[list + 1] - offsets[list], work->out,
                       list * width + column);
        skip_run(&walk, shape->dims[0] - offsets[work->list_count]);
    }
    return true;
}
