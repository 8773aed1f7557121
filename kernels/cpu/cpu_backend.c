#include "kernels/cpu/cpu_backend.h"

#include <stdlib.h>
#include <string.h>

#include "core/device/pool.h"
#include "kernels/cpu/export.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/memory.h"
#include "kernels/cpu/stream.h"

static int count_devices(struct error *err)
{
    (void)err;
    return 1;
}

static struct backend_device *open_device(int ordinal, struct device_facts *facts,
                                          struct error *err)
{
    const char *strict = getenv("ARRAYD_CPU_STRICT");

    if (ordinal != 0) {
        error_record(err, ERROR_INVALID_ARGUMENT, NULL,
                     "there is no cpu:%d; repeat \"cpu\" for several logical devices", ordinal);
        return NULL;
    }
    struct cpu_device *device = malloc(sizeof *device);
    if (!device) {
        error_no_memory(err);
        return NULL;
    }
    device->strict = strict && strcmp(strict, "1") == 0;
    /* The rest of main memory is for host arrays, spills and everything else on the machine. */
    *facts = (struct device_facts){.name = "CPU",
                                   .free_bytes = host_memory_bytes() / 5 * 2,
                                   .is_main_memory = true,
                                   .has_clusters = true,
                                   .bytes_per_us = 4e3,
                                   .link_bytes_per_us = 4e3,
                                   .flops_per_us = 2e3};
    cpu_machine_uuid(facts->uuid);
    return (struct backend_device *)device;
}

static void close_device(struct backend_device *device)
{
    free(device);
}

static void free_on_stream(struct backend_stream *stream, void *data, size_t size_bytes)
{
    (void)size_bytes;
    if (!data)
        return;
    cpu_stream_drain(stream);
    cpu_memory_free(data);
}

static void *alloc_pinned(struct backend_device *device, size_t size_bytes, struct error *err)
{
    return cpu_memory_alloc(size_bytes, cpu_device_is_strict(device), err);
}

/* Nothing is compiled, so a launch holds nothing. */
static void release_launch(struct launch *launch)
{
    (void)launch;
}

#define KERNELS(X)                                                                                 \
    X(MAP, cpu_map)                                                                                \
    X(ROW_MAP, cpu_row_map)                                                                        \
    X(REDUCE, cpu_reduce)                                                                          \
    X(SCAN, cpu_scan)                                                                              \
    X(SEGMENT, cpu_segment)                                                                        \
    X(SCATTER, cpu_scatter)                                                                        \
    X(SORT, cpu_sort)                                                                              \
    X(TOP, cpu_top)                                                                                \
    X(QUANTILE, cpu_quantile)                                                                      \
    X(FFT, cpu_fft)                                                                                \
    X(FFT_CHAIN, cpu_fft_chain)                                                                    \
    X(TRANSPOSE, cpu_transpose)                                                                    \
    X(GEMM, cpu_gemm)                                                                              \
    X(HERK, cpu_herk)                                                                              \
    X(TRSM, cpu_trsm)                                                                              \
    X(POTRF, cpu_potrf)                                                                            \
    X(GETRF, cpu_getrf)                                                                            \
    X(GETRS, cpu_getrs)                                                                            \
    X(DECOMPOSE, cpu_decompose)                                                                    \
    X(SMALL_CHOLESKY, cpu_small_cholesky)                                                          \
    X(SMALL_PRODUCT, cpu_small_product)                                                            \
    X(SMALL_DETERMINANT, cpu_small_determinant)                                                    \
    X(SMALL_SOLVE, cpu_small_solve)                                                                \
    X(SMALL_INVERSE, cpu_small_inverse)                                                            \
    X(PAIRWISE_MATRIX, cpu_kernel_matrix)                                                          \
    X(PAIRWISE_PRODUCT, cpu_kernel_product)

KERNELS(KERNEL_THUNK)

const struct backend cpu_backend = {
    .name = "cpu",
    .device_count = count_devices,
    .open = open_device,
    .close = close_device,

    .alloc = cpu_stream_alloc,
    .free = free_on_stream,
    .pinned_alloc = alloc_pinned,
    .pinned_free = cpu_memory_free,
    .copy = cpu_stream_copy,
    .export_alloc = cpu_export_alloc,
    .export_free = cpu_export_free,

    .stream_create = cpu_stream_create,
    .stream_destroy = cpu_stream_destroy,
    .stream_sync = cpu_stream_sync,
    .stream_wait = cpu_stream_wait,
    .event_create = cpu_event_create,
    .event_destroy = cpu_event_destroy,
    .event_record = cpu_event_record,
    .event_sync = cpu_event_sync,

    .launch_release = release_launch,
    .kernels = {KERNELS(KERNEL_ENTRY)},

    .fft_create = cpu_fft_create,
    .fft_destroy = cpu_fft_destroy,
    .spread_fft_create = cpu_spread_fft_create,
    .spread_fft_destroy = cpu_spread_fft_destroy,
    .spread_fft = cpu_spread_fft,

    .comm_make_id = cpu_comm_make_id,
    .comm_create = cpu_comm_create,
    .comm_start = cpu_comm_start,
    .comm_poll = cpu_comm_poll,
    .comm_destroy = cpu_comm_destroy,
};
