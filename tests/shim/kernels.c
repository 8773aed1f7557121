/* Compiling, loading and launching our own kernels. Without a GPU nothing is compiled: a kernel's
 * code is only the name of its target, such as sm_90. */
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cuda/runtime/launcher.h"
#include "tests/shim/owners.h"

static _Thread_local char target[32];       /* of the thread's latest compilation */
static _Thread_local size_t argument_bytes; /* of the launch that it is making */

static int number_in(const char *name)
{
    return (int)strtol(name + strcspn(name, "0123456789"), NULL, 10);
}

static bool is_known_to_nvrtc(int architecture)
{
    int known[128] = {0};

    nvrtcGetSupportedArchs(known);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i] == architecture)
            return true;
    return false;
}

STAND_IN(nvrtcResult, nvrtcCompileProgram, nvrtcProgram program, int count,
         const char *const *options)
{
    if (shim.forwards)
        return real_nvrtcCompileProgram(program, count, options);
    for (int i = 0; i < count; i++)
        sscanf(options[i], "--gpu-architecture=%31s", target);
    return is_known_to_nvrtc(number_in(target)) ? NVRTC_SUCCESS : NVRTC_ERROR_INVALID_OPTION;
}

static nvrtcResult measure_code(size_t *size_bytes)
{
    *size_bytes = sizeof target;
    return NVRTC_SUCCESS;
}

static nvrtcResult write_code(char *code, const char *kind)
{
    memcpy(code, target, sizeof target);
    return strncmp(target, kind, strlen(kind)) == 0 ? NVRTC_SUCCESS : NVRTC_ERROR_INVALID_PROGRAM;
}

STAND_IN(nvrtcResult, nvrtcGetCUBINSize, nvrtcProgram program, size_t *size_bytes)
{
    return shim.forwards ? real_nvrtcGetCUBINSize(program, size_bytes) : measure_code(size_bytes);
}

STAND_IN(nvrtcResult, nvrtcGetCUBIN, nvrtcProgram program, char *code)
{
    return shim.forwards ? real_nvrtcGetCUBIN(program, code) : write_code(code, "sm_");
}

STAND_IN(nvrtcResult, nvrtcGetPTXSize, nvrtcProgram program, size_t *size_bytes)
{
    return shim.forwards ? real_nvrtcGetPTXSize(program, size_bytes) : measure_code(size_bytes);
}

STAND_IN(nvrtcResult, nvrtcGetPTX, nvrtcProgram program, char *code)
{
    return shim.forwards ? real_nvrtcGetPTX(program, code) : write_code(code, "compute_");
}

static bool is_machine_code(const char *code)
{
    return strncmp(code, shim.forwards ? "\177EL" : "sm_", 3) == 0;
}

/* Machine code runs only within its major version. */
static bool mock_code_runs(const char *code, int architecture)
{
    return number_in(code) <= architecture &&
           (!is_machine_code(code) || number_in(code) / 10 == architecture / 10);
}

/* CUDA could load a library on any GPU, but the backend has readied it for only one. */
STAND_IN(cudaError_t, cudaLibraryLoadData, cudaLibrary_t *library, const void *code,
         enum cudaJitOption *jit_options, void **jit_values, unsigned jit_count,
         enum cudaLibraryOption *options, void **values, unsigned count)
{
    const int gpu = shim_current_gpu("cudaLibraryLoadData");

    shim_load_code("cudaLibraryLoadData");
    if (!shim.forwards && !mock_code_runs(code, shim_architecture(gpu)))
        return cudaErrorNoKernelImageForDevice;
    const cudaError_t status = FORWARD(cudaLibraryLoadData, library, code, jit_options, jit_values,
                                       jit_count, options, values, count);
    if (!shim.forwards)
        *library = mock_object_create();
    if (status == cudaSuccess)
        owners_add("cudaLibraryLoadData", OWNED_LIBRARY, *library);
    if (!is_machine_code(code))
        shim_trace("ptx", gpu);
    return status;
}

STAND_IN(cudaError_t, cudaLibraryUnload, cudaLibrary_t library)
{
    owners_remove("cudaLibraryUnload", OWNED_LIBRARY, (uintptr_t)library);
    const cudaError_t status = FORWARD(cudaLibraryUnload, library);
    mock_object_destroy(library);
    return status;
}

STAND_IN(cudaError_t, cudaLibraryGetKernel, cudaKernel_t *kernel, cudaLibrary_t library,
         const char *name)
{
    owners_check("cudaLibraryGetKernel", OWNED_LIBRARY, (uintptr_t)library);
    *kernel = (cudaKernel_t)library;
    const cudaError_t status = FORWARD(cudaLibraryGetKernel, kernel, library, name);
    if (status == cudaSuccess)
        owners_add("cudaLibraryGetKernel", OWNED_KERNEL, *kernel);
    return status;
}

STAND_IN(cudaError_t, cudaFuncGetAttributes, struct cudaFuncAttributes *attributes,
         const void *kernel)
{
    owners_check("cudaFuncGetAttributes", OWNED_KERNEL, (uintptr_t)kernel);
    *attributes = (struct cudaFuncAttributes){0};
    return FORWARD(cudaFuncGetAttributes, attributes, kernel);
}

STAND_IN(cudaError_t, cudaFuncSetAttribute, const void *kernel, enum cudaFuncAttribute attribute,
         int value)
{
    owners_check("cudaFuncSetAttribute", OWNED_KERNEL, (uintptr_t)kernel);
    return FORWARD(cudaFuncSetAttribute, kernel, attribute, value);
}

/* CUDA's own call does not tell the size of the arguments. */
STAND_IN(bool, launcher_enqueue_bytes, struct launch *launch, int entry, struct grid grid,
         void *arguments, size_t size_bytes, struct error *err)
{
    argument_bytes = size_bytes;
    return real_launcher_enqueue_bytes(launch, entry, grid, arguments, size_bytes, err);
}

/* Any word may be an address, except that a small int before stale padding only looks like one. */
static void check_arguments(const char *arguments, int gpu)
{
    for (size_t at = 0; at + sizeof(uintptr_t) <= argument_bytes; at += sizeof(uintptr_t)) {
        uintptr_t word;

        memcpy(&word, arguments + at, sizeof word);
        if ((uint32_t)word >= MIB)
            owners_check_address("cudaLaunchKernelExC", word, gpu);
    }
}

STAND_IN(cudaError_t, cudaLaunchKernelExC, const cudaLaunchConfig_t *config, const void *kernel,
         void **arguments)
{
    owners_check_stream("cudaLaunchKernelExC", config->stream);
    owners_check("cudaLaunchKernelExC", OWNED_KERNEL, (uintptr_t)kernel);
    check_arguments(arguments[0], shim_current_gpu("cudaLaunchKernelExC"));
    return FORWARD(cudaLaunchKernelExC, config, kernel, arguments);
}
