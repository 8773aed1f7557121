#include "kernels/cuda/runtime/device.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/util.h"
#include "kernels/cuda/runtime/kernel_cache.h"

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

int cuda_device_count(struct error *err)
{
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);

    if (status == cudaSuccess && count > 0)
        return count;
    error_record(err, ERROR_UNSUPPORTED, NULL, "no CUDA device: %s",
                 status == cudaErrorInsufficientDriver
                     ? "the NVIDIA driver is missing, or too old for this build"
                     : cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
    return 0;
}

cudaError_t cuda_device_select(const struct backend_device *device)
{
    static _Thread_local int current = -1;

    if (current == device->ordinal)
        return cudaSuccess;
    const cudaError_t status = cudaSetDevice(device->ordinal);
    current = status == cudaSuccess ? device->ordinal : -1;
    return status;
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

static bool load_module(void *device, const void *cubin, const char *const *entries,
                        struct module *module, struct error *err)
{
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
    device->ordinal = ordinal;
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
