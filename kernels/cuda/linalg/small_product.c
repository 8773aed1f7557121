#include "core/base/util.h"
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/linalg/small_operand.h"
#include "kernels/cuda/runtime/device.h"
#include "kernels/cuda/runtime/launcher.h"

/* Blocks load, compute and store in turn, so several must fit beside each other. */
enum { MIN_RESIDENT_BLOCKS = 4, MAX_BLOCK_BYTES = 32 << 10 };

static const struct family family = {"small_product.cuh",
                                     {"small_product"},
                                     {{"ITEM", dtype_names},
                                      {"ROWS"},
                                      {"DEPTH"},
                                      {"COLUMNS"},
                                      {"A_IS_TURNED"},
                                      {"B_IS_TURNED"},
                                      {"MATRICES"}},
                                     .awaits_earlier_kernels = true};

/* What one matrix takes of a MatrixRun. */
static int64_t shared_bytes(int rows, int columns, bool is_turned, enum dtype dtype)
{
    const int64_t lines = is_turned ? columns : rows;
    const int64_t line_bytes = (is_turned ? rows : columns) * (int64_t)dtype_size(dtype);

    if (line_bytes % VECTOR_BYTES)
        return lines * line_bytes;
    return (lines * (line_bytes / VECTOR_BYTES | 1) | 1) * VECTOR_BYTES;
}

static int matrices_per_block(const struct backend_device *device,
                              const struct small_product_work *work)
{
    const struct strided_matrices *a = &work->a, *b = &work->b;
    const int64_t threads = divide_up(a->rows, PRODUCT_TILE) * divide_up(b->columns, PRODUCT_TILE);
    const int64_t bytes =
        MAX(shared_bytes(a->rows, a->columns, operand_is_turned(a), work->dtype) +
                shared_bytes(b->rows, b->columns, operand_is_turned(b), work->dtype),
            shared_bytes(a->rows, b->columns, false, work->dtype));
    const int64_t room_bytes =
        MIN((int64_t)device->shared_bytes / MIN_RESIDENT_BLOCKS, MAX_BLOCK_BYTES);
    const int count = (int)MAX(1, MIN(PRODUCT_THREADS / threads, room_bytes / bytes));
    const int pack_items = VECTOR_BYTES / (int)dtype_size(work->dtype);

    /* So that each block starts at a whole pack. */
    return count < pack_items ? count : count - count % pack_items;
}

bool cuda_small_product(struct launch *launch, const struct small_product_work *work,
                        struct error *err)
{
    const struct strided_matrices *a = &work->a, *b = &work->b;
    const int count = matrices_per_block(launch->device, work);
    const struct variant variant = {&family,
                                    {work->dtype, a->rows, a->columns, b->columns,
                                     operand_is_turned(a), operand_is_turned(b), count}};
    const struct grid grid = {divide_up(work->batch, count), 1, PRODUCT_THREADS};
    struct product_arguments args = {operand_describe(a), operand_describe(b), work->out,
                                     work->batch};

    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}
