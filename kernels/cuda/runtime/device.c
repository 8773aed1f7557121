#include "kernels/cuda/runtime/device.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cuda/runtime/compiler.h"
#include "kernels/cuda/runtime/kernel_cache.h"
#include "kernels/cuda/runtime/peer_wait.h"

enum { CACHED_KERNELS = 1024 };

#define ATTRIBUTES(X)                                                                              \
    X(ComputeCapabilityMajor)                                                                      \
    X(ComputeCapabilityMinor)                                                                      \
    X(MultiProcessorCount)                                                                         \
    X(WarpSize)                                                                                    \
    X(MaxThreadsPerBlock)                                                                          \
    X(MaxThreadsPerMultiProcessor)                                                                 \
    X(MaxBlockDimX)                                                                                \
    X(MaxBlockDimY)                                                                                \
    X(MaxBlockDimZ)                                                                                \
    X(MaxGridDimX)                                                                                 \
    X(MaxGridDimY)                                                                                 \
    X(MaxGridDimZ)                                                                                 \
    X(MaxRegistersPerBlock)                                                                        \
    X(MaxSharedMemoryPerBlock)                                                                     \
    X(MaxSharedMemoryPerMultiprocessor)                                                            \
    X(TotalConstantMemory)                                                                         \
    X(L2CacheSize)                                                                                 \
    X(ClockRate)                                                                                   \
    X(MemoryClockRate)                                                                             \
    X(GlobalMemoryBusWidth)                                                                        \
    X(AsyncEngineCount)                                                                            \
    X(ConcurrentKernels)                                                                           \
    X(ComputeMode)                                                                                 \
    X(EccEnabled)                                                                                  \
    X(Integrated)                                                                                  \
    X(UnifiedAddressing)                                                                           \
    X(PciDomainId)                                                                                 \
    X(PciBusId)                                                                                    \
    X(PciDeviceId)

static const struct {
    const char *name;
    enum cudaDeviceAttr attribute;
} attributes[] = {
#define X(name) {#name, cudaDevAttr##name},
    ATTRIBUTES(X)
#undef X
};
static_assert(COUNT_OF(attributes) <= DEVICE_MAX_ATTRIBUTES, "the attributes fit");

static _Thread_local int current_ordinal = -1;
static atomic_int opened_ordinal; /* the latest */

static void explain_driver(struct error *err)
{
    int version = 0;

    cudaDriverGetVersion(&version);
    if (version == 0)
        error_record(err, ERROR_UNSUPPORTED, NULL, "no CUDA device: the NVIDIA driver is missing");
    else
        error_record(
            err, ERROR_UNSUPPORTED, NULL,
            "no CUDA device: the NVIDIA driver is for CUDA %d.%d, and this build needs one "
            "for CUDA %d%s",
            version / 1000, version % 1000 / 10, CUDART_VERSION / 1000,
            CUDART_VERSION / 1000 == 13 ? ", which is release 580 or later" : "");
}

int cuda_device_count(struct error *err)
{
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);

    if (status == cudaSuccess && count > 0)
        return count;
    if (status == cudaErrorInsufficientDriver)
        explain_driver(err);
    else
        error_record(err, ERROR_UNSUPPORTED, NULL, "no CUDA device: %s",
                     cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
    return 0;
}

/* Asking makes no context, so a GPU that is passed over is left alone. */
bool cuda_device_is_usable(int ordinal, struct error *err)
{
    const int oldest = compiler_oldest_architecture();
    struct cudaDeviceProp properties;

    if (!cuda_check(cudaGetDeviceProperties(&properties, ordinal), "describe the GPU", err))
        return false;
    if (properties.major * 10 + properties.minor < oldest)
        return error_set(err, ERROR_UNSUPPORTED, NULL,
                         "cuda:%d (%s) has compute capability %d.%d, and CUDA %d compiles only for "
                         "%d.%d and later",
                         ordinal, properties.name, properties.major, properties.minor,
                         CUDART_VERSION / 1000, oldest / 10, oldest % 10);
    return properties.memoryPoolsSupported ||
           error_set(err, ERROR_UNSUPPORTED, NULL,
                     "cuda:%d (%s) has no stream-ordered memory pools", ordinal, properties.name);
}

static cudaError_t select_ordinal(int ordinal)
{
    if (current_ordinal == ordinal)
        return cudaSuccess;
    const cudaError_t status = cudaSetDevice(ordinal);
    current_ordinal = status == cudaSuccess ? ordinal : -1;
    return status;
}

cudaError_t cuda_device_select(const struct backend_device *device)
{
    return select_ordinal(device->ordinal);
}

cudaError_t cuda_device_select_any(void)
{
    return current_ordinal < 0 ? select_ordinal(opened_ordinal) : cudaSuccess;
}

bool cuda_device_enter(const struct backend_device *device, struct error *err)
{
    return cuda_check(cuda_device_select(device), "select the GPU", err);
}

bool cuda_device_await_setup(const struct backend_device *device, struct error *err)
{
    return cuda_device_enter(device, err) &&
           cuda_check(cudaStreamSynchronize(cudaStreamLegacy), "set up a library", err);
}

static bool describe(struct backend_device *device, struct device_facts *facts, struct error *err)
{
    const int ordinal = device->ordinal;
    struct cudaDeviceProp properties;
    size_t free_bytes, total_bytes;

    if (!cuda_check(cudaGetDeviceProperties(&properties, ordinal), "describe the GPU", err) ||
        !cuda_check(cudaMemGetInfo(&free_bytes, &total_bytes), "measure the GPU's memory", err))
        return false;
    device->architecture = properties.major * 10 + properties.minor;
    device->shared_bytes = properties.sharedMemPerBlockOptin;
    /* The libraries load code and workspaces as they are used, and the pool fragments. */
    const size_t headroom_bytes = MIN(free_bytes / 4, GIB + free_bytes / 64);
    *facts =
        (struct device_facts){.free_bytes = free_bytes - headroom_bytes, .link_bytes_per_us = 2e4};
    facts->has_clusters = device->has_clusters = properties.clusterLaunch;
    /* An H100 moves 3 TB/s and does 50 Tflop/s with its 132 multiprocessors. */
    facts->bytes_per_us = 2e4 * properties.multiProcessorCount;
    facts->flops_per_us = 3e5 * properties.multiProcessorCount;
    snprintf(facts->name, sizeof facts->name, "%s", properties.name);
    memcpy(facts->uuid, properties.uuid.bytes, sizeof facts->uuid);
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        int value;

        if (!cuda_check(cudaDeviceGetAttribute(&value, attributes[i].attribute, ordinal),
                        "describe the GPU", err))
            return false;
        facts->attributes[i].name = attributes[i].name;
        facts->attributes[i].value = value;
        facts->attribute_count++;
    }
    return true;
}

static bool create_pool(struct backend_device *device, struct error *err)
{
    const struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {cudaMemLocationTypeDevice, device->ordinal},
    };
    /* By default, every synchronisation would hand freed memory back to the driver. */
    uint64_t retained_bytes = UINT64_MAX;
    cudaError_t status = cudaMemPoolCreate(&device->pool, &properties);

    if (status == cudaSuccess)
        status =
            cudaMemPoolSetAttribute(device->pool, cudaMemPoolAttrReleaseThreshold, &retained_bytes);
    return cuda_check(status, "create a memory pool", err);
}

static void unload_module(struct module *module)
{
    cudaLibraryUnload(module->library);
}

static bool load_module(void *context, const void *cubin, const char *const *entries,
                        struct module *module, struct error *err)
{
    const struct backend_device *device = context;

    peer_waits_outlast(device->ordinal);
    if (!cuda_device_enter(device, err) ||
        !cuda_check(cudaLibraryLoadData(&module->library, cubin, NULL, NULL, 0, NULL, NULL, 0),
                    "load a kernel", err))
        return false;
    cudaError_t status = cudaSuccess;
    for (int i = 0; status == cudaSuccess && entries[i]; i++) {
        struct cudaFuncAttributes unused;

        status = cudaLibraryGetKernel(&module->entries[i], module->library, entries[i]);
        /* Asking moves the code to the GPU now, rather than under the lease at its first launch. */
        if (status == cudaSuccess)
            status = cudaFuncGetAttributes(&unused, module->entries[i]);
    }
    if (status != cudaSuccess)
        unload_module(module);
    return cuda_check(status, "load a kernel", err);
}

static bool create_kernel_cache(struct backend_device *device, struct error *err)
{
    const struct module_loader loader = {device->architecture, device, load_module, unload_module};

    device->kernels = kernel_cache_create(&loader, CACHED_KERNELS);
    return device->kernels || error_no_memory(err);
}

struct backend_device *cuda_device_open(int ordinal, struct device_facts *facts, struct error *err)
{
    struct backend_device *device = calloc(1, sizeof *device);

    if (!device) {
        error_no_memory(err);
        return NULL;
    }
    opened_ordinal = device->ordinal = ordinal;
    if (cuda_device_enter(device, err) && describe(device, facts, err) &&
        create_pool(device, err) && create_kernel_cache(device, err))
        return device;
    cuda_device_close(device);
    return NULL;
}

void cuda_device_close(struct backend_device *device)
{
    if (!device)
        return;
    cuda_device_select(device);
    kernel_cache_destroy(device->kernels);
    if (device->capturing)
        cudaStreamDestroy(device->capturing);
    if (device->pool)
        cudaMemPoolDestroy(device->pool);
    free(device);
}
