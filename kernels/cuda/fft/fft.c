#include "kernels/cuda/fft/fft.h"

#include <cufftXt.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base/util.h"
#include "kernels/cuda/runtime/disposal.h"
#include "kernels/cuda/runtime/peer_wait.h"
#include "kernels/cuda/runtime/recording.h"

struct backend_fft {
    struct backend_device *device;
    struct fft_layout layout;
    cufftHandle handle;
    pthread_mutex_t mutex; /* the lanes share the handle, which keeps a stream and a work area */
    size_t scratch_bytes;
};

bool cuda_fft_check(cufftResult status, const char *action, struct error *err)
{
    if (status == CUFFT_INVALID_SIZE || status == CUFFT_NOT_SUPPORTED)
        return error_set(err, ERROR_UNSUPPORTED, NULL,
                         "cuFFT has no transform of this size; try lengths whose prime factors "
                         "are all below 128");
    return status == CUFFT_SUCCESS ||
           cuda_library_failed("cuFFT", (int)status, status == CUFFT_ALLOC_FAILED, action, err);
}

static cufftResult make_plan(struct backend_fft *plan, const struct fft_layout *layout)
{
    const cudaDataType real = layout->is_double ? CUDA_R_64F : CUDA_R_32F;
    const cudaDataType both_parts = layout->is_double ? CUDA_C_64F : CUDA_C_32F;
    long long lengths[FFT_MAX_RANK];
    /* Without this, cuFFT ignores the strides and takes the data to be dense. */
    long long *stored = layout->interleaved ? lengths : NULL;
    const long long stride = layout->interleaved ? layout->batch : 1;

    for (int i = 0; i < layout->rank; i++)
        lengths[i] = layout->lengths[i];
    const cufftResult status = cufftSetAutoAllocation(plan->handle, 0);
    if (status != CUFFT_SUCCESS)
        return status;
    return cufftXtMakePlanMany(plan->handle, layout->rank, lengths, stored, stride, 1,
                               layout->type == FFT_FROM_REAL ? real : both_parts, stored, stride, 1,
                               layout->type == FFT_TO_REAL ? real : both_parts, layout->batch,
                               &plan->scratch_bytes, both_parts);
}

static bool has_only_small_factors(int64_t length)
{
    for (int factor = 2; factor < 128; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

/* cuFFT does not say. Twiddle factors are shared between the passes of a long transform, but
 * Bluestein's algorithm keeps a chirp and its padded spectrum. */
size_t cuda_fft_held_bytes(const struct fft_layout *layout)
{
    size_t entries = 0;

    for (int i = 0; i < layout->rank; i++) {
        const size_t length = (size_t)layout->lengths[i];

        entries += has_only_small_factors(layout->lengths[i]) ? MIN(length, 65536) : 5 * length;
    }
    return 4 * KIB + entries * dtype_size(layout->is_double ? DTYPE_COMPLEX128 : DTYPE_COMPLEX64);
}

struct backend_fft *cuda_fft_create(struct backend_device *device, const struct fft_layout *layout,
                                    struct fft_cost *cost, struct error *err)
{
    struct backend_fft *plan = malloc(sizeof *plan);

    if (!plan) {
        error_no_memory(err);
        return NULL;
    }
    *plan = (struct backend_fft){device, *layout, .mutex = PTHREAD_MUTEX_INITIALIZER};
    peer_waits_outlast(device->ordinal);
    disposal_make_room(cuda_fft_held_bytes(layout));
    if (!cuda_device_enter(device, err) ||
        !cuda_fft_check(cufftCreate(&plan->handle), "plan an FFT", err)) {
        free(plan);
        return NULL;
    }
    recording_forbid();
    const cufftResult status = make_plan(plan, layout);
    recording_allow();
    if (!cuda_fft_check(status, "plan an FFT", err) || !cuda_device_await_setup(device, err)) {
        cuda_fft_destroy(plan);
        return NULL;
    }
    *cost = (struct fft_cost){cuda_fft_held_bytes(layout), plan->scratch_bytes};
    return plan;
}

static void destroy(void *object)
{
    struct backend_fft *plan = object;

    cuda_device_select(plan->device);
    recording_forbid();
    cufftDestroy(plan->handle);
    recording_allow();
    free(plan);
}

void cuda_fft_destroy(struct backend_fft *plan)
{
    if (plan)
        disposal_submit(destroy, plan);
}

bool cuda_fft(struct launch *launch, const struct fft_work *work, struct error *err)
{
    struct backend_fft *plan = work->plan;

    if (launch_is_preparing(launch)) {
        launch->scratch_bytes = plan->scratch_bytes;
        return true;
    }
    if (!cuda_device_enter(launch->device, err))
        return false;
    pthread_mutex_lock(&plan->mutex);
    cufftResult status = cufftSetStream(plan->handle, launch->stream->handle);
    if (status == CUFFT_SUCCESS && plan->scratch_bytes > 0)
        status = cufftSetWorkArea(plan->handle, launch->scratch);
    if (status == CUFFT_SUCCESS)
        status = cufftXtExec(plan->handle, work->in, work->out,
                             work->inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
    pthread_mutex_unlock(&plan->mutex);
    return cuda_fft_check(status, "run an FFT", err);
}
