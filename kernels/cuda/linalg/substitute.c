#include "core/base/util.h"
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/runtime/launcher.h"

enum { MAX_BLOCKS = 8192, MAX_COLUMN_SPLITS = 128 };

static const struct family family = {"substitute.cuh", {"substitute"}, {{"ITEM", dtype_names}}};

bool cuda_substitute(struct launch *launch, const struct trsm_work *work, struct error *err)
{
    const struct matrices *a = &work->a, *b = &work->b;
    const bool turned = work->trans != TRANSPOSE_NO;
    const int64_t blocks = MIN(b->batch, MAX_BLOCKS);
    const struct grid grid = {blocks,
                              (int)MIN(MIN(b->columns, MAX_COLUMN_SPLITS), MAX_BLOCKS / blocks),
                              a->rows <= WARP_THREADS ? WARP_THREADS : BLOCK_THREADS};
    struct substitute_arguments args = {
        .a = a->data,
        .original = work->original,
        .b = b->data,
        .batch = b->batch,
        .a_batch_stride = a->batch_stride,
        .b_batch_stride = b->batch_stride,
        .b_row_stride = b->row_stride,
        .a_row_stride = turned ? 1 : a->row_stride,
        .a_column_stride = turned ? a->row_stride : 1,
        .order = (int)a->rows,
        .columns = (int)b->columns,
        .upwards = work->upper != turned,
        .conjugates = work->trans == TRANSPOSE_CONJUGATE,
    };

    return launcher_bind(launch, &(struct variant){&family, {a->dtype}}, err) &&
           launcher_enqueue(launch, 0, grid, &args, err);
}
