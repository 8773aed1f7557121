#include "kernels/cuda/fft/spread_fft.h"

#include <cufftXt.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base/util.h"
#include "kernels/cuda/fft/fft.h"
#include "kernels/cuda/runtime/device.h"
#include "kernels/cuda/runtime/disposal.h"
#include "kernels/cuda/runtime/peer_wait.h"
#include "kernels/cuda/runtime/recording.h"

struct backend_spread_fft {
    pthread_mutex_t mutex; /* a plan runs without a lease, and serves one call at a time */
    cufftHandle handle;
    int device_count;
    struct backend_device *devices[SPREAD_MAX_DEVICES];
    int ordinals[SPREAD_MAX_DEVICES];
};

static cufftResult make_plan(struct backend_spread_fft *plan, const struct fft_layout *layout,
                             struct fft_cost *cost)
{
    size_t scratch_bytes[SPREAD_MAX_DEVICES] = {0};
    long long lengths[FFT_MAX_RANK];

    for (int i = 0; i < layout->rank; i++)
        lengths[i] = layout->lengths[i];
    cufftResult status = cufftXtSetGPUs(plan->handle, plan->device_count, plan->ordinals);
    if (status == CUFFT_SUCCESS)
        status = cufftSetAutoAllocation(plan->handle, 0);
    if (status == CUFFT_SUCCESS)
        status = cufftMakePlanMany64(plan->handle, layout->rank, lengths, NULL, 1, 0, NULL, 1, 0,
                                     layout->is_double ? CUFFT_Z2Z : CUFFT_C2C, 1, scratch_bytes);
    *cost = (struct fft_cost){.held_bytes = cuda_fft_held_bytes(layout)};
    for (int i = 0; i < plan->device_count; i++)
        cost->scratch_bytes = MAX(cost->scratch_bytes, scratch_bytes[i]);
    return status;
}

/* cuFFT visits every GPU. Put the thread back where cuda_device_select believes it is. */
static void return_to_first(const struct backend_spread_fft *plan)
{
    cuda_device_select(plan->devices[0]);
    cudaSetDevice(plan->ordinals[0]);
}

/* cuFFT arranges access between GPUs for its own allocations, and not for those of a pool. */
static bool check_access(struct backend_device *const *devices, int device_count, struct error *err)
{
    for (int i = 0; i < device_count; i++)
        for (int j = 0; j < device_count; j++)
            if (devices[i]->distant_gpus & cuda_device_bit(devices[j]))
                return error_set(err, ERROR_UNSUPPORTED, NULL,
                                 "cuda:%d has no peer access to cuda:%d", devices[i]->ordinal,
                                 devices[j]->ordinal);
    return true;
}

struct backend_spread_fft *cuda_spread_fft_create(struct backend_device *const *devices,
                                                  int device_count, const struct fft_layout *layout,
                                                  struct fft_cost *cost, struct error *err)
{
    if (!check_access(devices, device_count, err))
        return NULL;
    for (int i = 0; i < device_count; i++)
        peer_waits_outlast(devices[i]->ordinal);
    disposal_make_room(cuda_fft_held_bytes(layout));
    struct backend_spread_fft *plan = calloc(1, sizeof *plan);
    if (!plan) {
        error_no_memory(err);
        return NULL;
    }
    for (; plan->device_count < device_count; plan->device_count++) {
        plan->devices[plan->device_count] = devices[plan->device_count];
        plan->ordinals[plan->device_count] = devices[plan->device_count]->ordinal;
    }
    if (!cuda_device_enter(devices[0], err) ||
        !cuda_fft_check(cufftCreate(&plan->handle), "plan an FFT", err)) {
        free(plan);
        return NULL;
    }
    pthread_mutex_init(&plan->mutex, NULL);
    recording_forbid();
    const cufftResult status = make_plan(plan, layout, cost);
    recording_allow();
    return_to_first(plan);
    bool ok = cuda_fft_check(status, "plan a multi-GPU FFT", err);
    for (int i = 0; ok && i < device_count; i++)
        ok = cuda_device_await_setup(devices[i], err);
    if (ok)
        return plan;
    /* It refuses sizes and sets of GPUs in many ways, and one device can take them all. */
    if (err->code == ERROR_INTERNAL)
        err->code = ERROR_UNSUPPORTED;
    cuda_spread_fft_destroy(plan);
    return NULL;
}

static void destroy(void *object)
{
    struct backend_spread_fft *plan = object;

    cuda_device_select(plan->devices[0]);
    recording_forbid();
    cufftDestroy(plan->handle);
    recording_allow();
    return_to_first(plan);
    pthread_mutex_destroy(&plan->mutex);
    free(plan);
}

void cuda_spread_fft_destroy(struct backend_spread_fft *plan)
{
    disposal_submit(destroy, plan);
}

/* Described by hand, because cufftXtMalloc would take memory that the ledger does not know of. */
static cudaLibXtDesc describe(const struct spread_fft_work *work, void *const *data,
                              cudaXtDesc *pieces)
{
    *pieces = (cudaXtDesc){.nGPUs = work->plan->device_count};
    for (int i = 0; i < pieces->nGPUs; i++) {
        pieces->GPUs[i] = work->plan->ordinals[i];
        pieces->data[i] = data[i];
        pieces->size[i] = work->piece_bytes;
    }
    return (cudaLibXtDesc){
        .descriptor = pieces, .library = LIB_FORMAT_CUFFT, .subFormat = CUFFT_XT_FORMAT_INPLACE};
}

/* These plans use streams of their own. */
static bool finish(const struct backend_spread_fft *plan, cufftResult status, struct error *err)
{
    bool ok = true;

    return_to_first(plan);
    for (int i = 0; i < plan->device_count; i++)
        ok &= cuda_device_enter(plan->devices[i], err) &&
              cuda_check(cudaDeviceSynchronize(), "run a multi-GPU FFT", err);
    return ok && cuda_fft_check(status, "run a multi-GPU FFT", err);
}

bool cuda_spread_fft(const struct spread_fft_work *work, struct error *err)
{
    struct backend_spread_fft *plan = work->plan;
    cudaXtDesc pieces[2];
    cudaLibXtDesc in = describe(work, work->in, &pieces[0]),
                  out = describe(work, work->out, &pieces[1]);

    if (!cuda_device_enter(plan->devices[0], err))
        return false;
    pthread_mutex_lock(&plan->mutex);
    recording_forbid();
    cufftResult status = cufftXtSetWorkArea(plan->handle, (void **)work->scratch);
    if (status == CUFFT_SUCCESS)
        status = cufftXtExecDescriptor(plan->handle, &in, &in,
                                       work->inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
    /* The transform is in place and permuted. The copy restores the natural order. */
    const bool ok =
        finish(plan, status, err) &&
        finish(plan, cufftXtMemcpy(plan->handle, &out, &in, CUFFT_COPY_DEVICE_TO_DEVICE), err);
    recording_allow();
    pthread_mutex_unlock(&plan->mutex);
    return ok;
}
