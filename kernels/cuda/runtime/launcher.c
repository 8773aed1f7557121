#include "kernels/cuda/runtime/launcher.h"

#include "core/base/util.h"
#include "kernels/cuda/runtime/recording.h"

struct grid launcher_grid(int64_t count, int64_t per_block)
{
    return (struct grid){divide_up(count, per_block), 1, BLOCK_THREADS};
}

bool launcher_bind(struct launch *launch, const struct variant *variant, struct error *err)
{
    if (launch->kernel && variant_equal(kernel_variant(launch->kernel), variant))
        return true;
    launcher_release(launch);
    launch->kernel = kernel_acquire(launch->device->kernels, variant, err);
    return launch->kernel &&
           (launch_is_preparing(launch) || launcher_await(launch, INT64_MAX, err) == LAUNCH_READY);
}

enum launch_state launcher_await(struct launch *launch, int64_t until_us, struct error *err)
{
    return launch->kernel ? kernel_await(launch->kernel, until_us, err) : LAUNCH_READY;
}

void launcher_release(struct launch *launch)
{
    if (!launch->borrows_kernel)
        kernel_release(launch->kernel);
    launch->kernel = NULL;
    launch->borrows_kernel = false;
}

void *launcher_take_scratch(const struct launch *launch, size_t *used_bytes, size_t size_bytes)
{
    void *piece = launch_is_preparing(launch) ? NULL : (char *)launch->scratch + *used_bytes;

    *used_bytes += align_up(size_bytes, SCRATCH_ALIGNMENT);
    return piece;
}

bool launcher_enqueue(struct launch *launch, int entry, struct grid grid, void *arguments,
                      struct error *err)
{
    if (grid.blocks > INT32_MAX)
        return error_set(err, ERROR_TOO_LARGE, NULL,
                         "the operation is too large for one kernel; split its arrays");
    if (launch_is_preparing(launch) || grid.blocks == 0)
        return true;
    const dim3 blocks = {(unsigned)grid.blocks, (unsigned)grid.splits, 1};
    const dim3 threads = {(unsigned)grid.threads, 1, 1};
    struct backend_recording *recording = launch->stream->recording;
    return cuda_device_enter(launch->device, err) &&
           (!recording || recording_hold(recording, launch->kernel, err)) &&
           cuda_check(cudaLaunchKernel(kernel_entry(launch->kernel, entry), blocks, threads,
                                       &arguments, 0, launch->stream->handle),
                      "launch a kernel", err);
}
