#include "kernels/cuda/cuda_backend.h"

#include "kernels/cuda/fft/fft.h"
#include "kernels/cuda/fft/fft_chain.h"
#include "kernels/cuda/fft/spread_fft.h"
#include "kernels/cuda/linalg/libraries.h"
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/map/map.h"
#include "kernels/cuda/order/order.h"
#include "kernels/cuda/pairwise/pairwise.h"
#include "kernels/cuda/reduce/reduce.h"
#include "kernels/cuda/runtime/comm.h"
#include "kernels/cuda/runtime/device.h"
#include "kernels/cuda/runtime/export.h"
#include "kernels/cuda/runtime/launcher.h"
#include "kernels/cuda/runtime/memory.h"
#include "kernels/cuda/runtime/peers.h"
#include "kernels/cuda/runtime/recording.h"

static struct backend_device *open_device(int ordinal, struct device_facts *facts,
                                          struct error *err)
{
    struct backend_device *device = cuda_device_open(ordinal, facts, err);

    if (!device)
        return NULL;
    device->libraries = libraries_create();
    if (device->libraries)
        return device;
    cuda_device_close(device);
    error_no_memory(err);
    return NULL;
}

static void close_device(struct backend_device *device)
{
    if (!device)
        return;
    cuda_device_select(device);
    libraries_destroy(device->libraries);
    cuda_device_close(device);
}

#define KERNELS(X)                                                                                 \
    X(MAP, cuda_map)                                                                               \
    X(ROW_MAP, cuda_row_map)                                                                       \
    X(REDUCE, cuda_reduce)                                                                         \
    X(SCAN, cuda_scan)                                                                             \
    X(SEGMENT, cuda_segment)                                                                       \
    X(SCATTER, cuda_scatter)                                                                       \
    X(SORT, cuda_sort)                                                                             \
    X(TOP, cuda_top)                                                                               \
    X(QUANTILE, cuda_quantile)                                                                     \
    X(FFT, cuda_fft)                                                                               \
    X(FFT_CHAIN, cuda_fft_chain)                                                                   \
    X(TRANSPOSE, cuda_transpose)                                                                   \
    X(GEMM, cuda_gemm)                                                                             \
    X(HERK, cuda_herk)                                                                             \
    X(TRSM, cuda_trsm)                                                                             \
    X(POTRF, cuda_potrf)                                                                           \
    X(GETRF, cuda_getrf)                                                                           \
    X(GETRS, cuda_getrs)                                                                           \
    X(DECOMPOSE, cuda_decompose)                                                                   \
    X(SMALL_CHOLESKY, cuda_small_cholesky)                                                         \
    X(SMALL_PRODUCT, cuda_small_product)                                                           \
    X(SMALL_DETERMINANT, cuda_small_determinant)                                                   \
    X(SMALL_SOLVE, cuda_small_solve)                                                               \
    X(SMALL_INVERSE, cuda_small_inverse)                                                           \
    X(PAIRWISE_MATRIX, cuda_pairwise_matrix)                                                       \
    X(PAIRWISE_PRODUCT, cuda_pairwise_product)

KERNELS(KERNEL_THUNK)

const struct backend cuda_backend = {
    .name = "cuda",
    .device_count = cuda_device_count,
    .device_is_usable = cuda_device_is_usable,
    .open = open_device,
    .close = close_device,
    .share_memory = cuda_share_memory,
    .alloc = cuda_alloc,
    .free = cuda_free,
    .pinned_alloc = cuda_pinned_alloc,
    .pinned_free = cuda_pinned_free,
    .copy = cuda_copy,
    .export_alloc = cuda_export_alloc,
    .export_free = cuda_export_free,
    .stream_create = cuda_stream_create,
    .stream_destroy = cuda_stream_destroy,
    .stream_sync = cuda_stream_sync,
    .stream_wait = cuda_stream_wait,
    .event_create = cuda_event_create,
    .event_destroy = cuda_event_destroy,
    .event_record = cuda_event_record,
    .event_sync = cuda_event_sync,
    .launch_await = launcher_await,
    .launch_release = launcher_release,
    .kernels = {KERNELS(KERNEL_ENTRY)},
    .record = cuda_record,
    .replay = cuda_replay,
    .recording_destroy = cuda_recording_destroy,
    .fft_create = cuda_fft_create,
    .fft_destroy = cuda_fft_destroy,
    .spread_fft_create = cuda_spread_fft_create,
    .spread_fft_destroy = cuda_spread_fft_destroy,
    .spread_fft = cuda_spread_fft,
    .comm_make_id = cuda_comm_make_id,
    .comm_create = cuda_comm_create,
    .comm_held_bytes = cuda_comm_held_bytes,
    .comm_start = cuda_comm_start,
    .comm_poll = cuda_comm_poll,
    .comm_destroy = cuda_comm_destroy,
};
