#include "kernels/cuda/fft/column_fft.h"
#include "core/base/util.h"
#include "kernels/cuda/runtime/device.h"
#include "kernels/cuda/runtime/launcher.h"

/* It needs clusters, and has been measured on no later GPU. On narrower matrices, no gain was
 * clear. */
enum { HOPPER = 90, MIN_COLUMNS = 4096 };

static const struct family family = {"column_fft.cuh", {"column_fft"}, {{"LENGTH"}}};

bool cuda_column_fft_suits(const struct backend_device *device, const struct fft_layout *layout)
{
    return device->architecture == HOPPER && layout->interleaved && !layout->is_double &&
           layout->rank == 1 && layout->batch >= MIN_COLUMNS &&
           (layout->lengths[0] == 2048 || layout->lengths[0] == 4096);
}

bool cuda_column_fft(struct launch *launch, const struct fft_layout *layout,
                     const struct fft_work *work, struct error *err)
{
    const int length = (int)layout->lengths[0];
    const int cluster_blocks = length / COLUMN_POINTS * COLUMN_STRIP / COLUMN_THREADS;
    const struct variant variant = {&family, {length}};
    const struct grid grid = {divide_up(layout->batch, COLUMN_STRIP) * cluster_blocks, 1,
                              COLUMN_THREADS};
    struct column_fft_arguments args = {work->in, work->out, layout->batch, work->inverse ? -1 : 1};

    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}
