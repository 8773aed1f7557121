/* What the GPUs are, and which one a thread uses. */
#include <string.h>

#include "core/device/pool.h"
#include "tests/shim/owners.h"

static bool exists(int gpu)
{
    return gpu >= 0 && gpu < shim.gpu_count;
}

/* So that tests that were written for logical devices get distinct GPUs, and none gets GPU 0. */
STAND_IN(struct pool *, pool_open, const struct pool_options *options, struct error *err)
{
    struct pool_options dealt = *options;

    for (int i = 0;
         shim.deals && strcmp(dealt.backend->name, "cuda") == 0 && i < dealt.device_count; i++)
        dealt.ordinals[i] = i + 1;
    return real_pool_open(&dealt, err);
}

STAND_IN(cudaError_t, cudaDriverGetVersion, int *version)
{
    *version = shim.driver_version;
    return FORWARD(cudaDriverGetVersion, version);
}

STAND_IN(cudaError_t, cudaGetDeviceCount, int *count)
{
    if (shim.driver_version / 1000 < CUDART_VERSION / 1000)
        return cudaErrorInsufficientDriver;
    const cudaError_t status = FORWARD(cudaGetDeviceCount, count);
    *count = shim.gpu_count;
    return status;
}

STAND_IN(cudaError_t, cudaSetDevice, int gpu)
{
    if (!exists(gpu))
        return cudaErrorInvalidDevice;
    shim_switch_gpu(gpu);
    return FORWARD(cudaSetDevice, 0);
}

STAND_IN(cudaError_t, cudaGetDeviceProperties, struct cudaDeviceProp *properties, int gpu)
{
    if (!exists(gpu))
        return cudaErrorInvalidDevice;
    *properties = (struct cudaDeviceProp){.name = "Mock GPU",
                                          .multiProcessorCount = 132,
                                          .sharedMemPerBlockOptin = 227 * KIB,
                                          .memoryPoolsSupported = 1,
                                          .clusterLaunch = shim_architecture(gpu) >= 90};
    const cudaError_t status = FORWARD(cudaGetDeviceProperties, properties, 0);
    if (!shim.forwards || shim.architectures[gpu]) {
        properties->major = shim_architecture(gpu) / 10;
        properties->minor = shim_architecture(gpu) % 10;
    }
    return status;
}

STAND_IN(cudaError_t, cudaDeviceGetAttribute, int *value, enum cudaDeviceAttr attribute, int gpu)
{
    *value = attribute == cudaDevAttrComputeCapabilityMajor   ? shim_architecture(gpu) / 10
             : attribute == cudaDevAttrComputeCapabilityMinor ? shim_architecture(gpu) % 10
                                                              : 1;
    return FORWARD(cudaDeviceGetAttribute, value, attribute, 0);
}

STAND_IN(cudaError_t, cudaMemGetInfo, size_t *free_bytes, size_t *total_bytes)
{
    shim_current_gpu("cudaMemGetInfo");
    *free_bytes = *total_bytes = 16 * GIB;
    return FORWARD(cudaMemGetInfo, free_bytes, total_bytes);
}

STAND_IN(cudaError_t, cudaDeviceSynchronize, void)
{
    shim_current_gpu("cudaDeviceSynchronize");
    return shim.forwards ? real_cudaDeviceSynchronize() : cudaSuccess;
}

static bool are_peers(int first, int second)
{
    return first != second && shim.peers != PEERS_NONE &&
           (shim.peers != PEERS_PAIRS || first / 2 == second / 2);
}

STAND_IN(cudaError_t, cudaDeviceCanAccessPeer, int *possible, int reader, int owner)
{
    *possible = are_peers(reader, owner);
    return cudaSuccess;
}

STAND_IN(cudaError_t, cudaMemPoolSetAccess, cudaMemPool_t pool,
         const struct cudaMemAccessDesc *list, size_t count)
{
    const int owner = owners_get("cudaMemPoolSetAccess", OWNED_POOL, (uintptr_t)pool).gpu;

    for (size_t i = 0; i < count; i++) {
        if (!are_peers(owner, list[i].location.id) || shim.peers == PEERS_REFUSED)
            return cudaErrorInvalidDevice;
        owners_set_access(owner, list[i].location.id, list[i].flags != cudaMemAccessFlagsProtNone);
    }
    return cudaSuccess;
}
