#include "kernels/cuda/runtime/launcher.h"

#include <assert.h>

#include "core/base/util.h"
#include "kernels/cuda/runtime/recording.h"

enum { MAX_PARAMETER_BYTES = 32764 };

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

bool launcher_clear_scratch(struct launch *launch, size_t size_bytes, struct error *err)
{
    return launch_is_preparing(launch) || size_bytes == 0 ||
           (cuda_device_enter(launch->device, err) &&
            cuda_check(cudaMemsetAsync(launch->scratch, 0, size_bytes, launch->stream->handle),
                       "clear a kernel's scratch", err));
}

static bool awaits_earlier_kernels(const struct variant *variant)
{
    return variant->node_count > 0 || variant->family->awaits_earlier_kernels;
}

/* A block may have 48 KiB without asking, its static memory included. Asking for all that there is
 * keeps launches of different sizes from lowering each other's limit. */
static bool allow_shared_memory(const struct launch *launch, int entry, size_t dynamic_bytes,
                                struct error *err)
{
    const void *function = kernel_entry(launch->kernel, entry);
    struct cudaFuncAttributes attributes;

    if (dynamic_bytes <= 40 * KIB)
        return true;
    cudaError_t status = cudaFuncGetAttributes(&attributes, function);
    if (status == cudaSuccess && (size_t)attributes.maxDynamicSharedSizeBytes < dynamic_bytes)
        status =
            cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 (int)(launch->device->shared_bytes - attributes.sharedSizeBytes));
    return cuda_check(status, "give a kernel its shared memory", err);
}

bool launcher_enqueue_bytes(struct launch *launch, int entry, struct grid grid, void *arguments,
                            size_t size_bytes, struct error *err)
{
    assert(size_bytes <= MAX_PARAMETER_BYTES);
    if (grid.blocks > INT32_MAX)
        return error_set(err, ERROR_TOO_LARGE, NULL,
                         "the operation is too large for one kernel; split its arrays");
    if (launch_is_preparing(launch) || grid.blocks == 0)
        return true;
    struct backend_recording *recording = launch->stream->recording;
    cudaLaunchAttribute attributes[2];
    cudaLaunchConfig_t config = {
        {(unsigned)grid.blocks, (unsigned)grid.splits, 1},
        {(unsigned)grid.threads, 1, 1},
        grid.shared_bytes,
        .stream = launch->stream->handle,
        attributes,
    };

    /* If a kernel starts by waiting for those before it, its launch may
     * overlap their work. That saves about a microsecond, which matters only in a recording. */
    if (recording && launch->device->architecture >= 90 &&
        awaits_earlier_kernels(kernel_variant(launch->kernel)))
        attributes[config.numAttrs++] =
            (cudaLaunchAttribute){cudaLaunchAttributeProgrammaticStreamSerialization,
                                  .val.programmaticStreamSerializationAllowed = 1};
    if (grid.cluster_blocks > 1)
        attributes[config.numAttrs++] =
            (cudaLaunchAttribute){cudaLaunchAttributeClusterDimension,
                                  .val.clusterDim = {(unsigned)grid.cluster_blocks, 1, 1}};
    return cuda_device_enter(launch->device, err) &&
           allow_shared_memory(launch, entry, grid.shared_bytes, err) &&
           (!recording || recording_hold(recording, launch->kernel, err)) &&
           cuda_check(cudaLaunchKernelExC(&config, kernel_entry(launch->kernel, entry), &arguments),
                      "launch a kernel", err);
}
