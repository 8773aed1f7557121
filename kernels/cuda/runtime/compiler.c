#include "kernels/cuda/runtime/compiler.h"

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/util.h"
#include "kernels/cuda/runtime/disk_cache.h"
#include "kernels/cuda/runtime/embedded.h"

struct options {
    const char *list[6];
    char architecture[32];
    bool wants_ptx;
};

enum { MAX_ARCHITECTURES = 128 };

/* Oldest first. Returns how many there are. */
static int list_architectures(int architectures[MAX_ARCHITECTURES])
{
    int count = 0;

    return nvrtcGetNumSupportedArchs(&count) == NVRTC_SUCCESS && count <= MAX_ARCHITECTURES &&
                   nvrtcGetSupportedArchs(architectures) == NVRTC_SUCCESS
               ? count
               : 0;
}

int compiler_oldest_architecture(void)
{
    int architectures[MAX_ARCHITECTURES];

    return list_architectures(architectures) > 0 ? architectures[0] : 0;
}

static int nearest_architecture(int architecture)
{
    int architectures[MAX_ARCHITECTURES];

    for (int i = list_architectures(architectures) - 1; i >= 0; i--)
        if (architectures[i] <= architecture)
            return architectures[i];
    return architecture;
}

static void choose_options(struct options *options, int architecture)
{
    const int target = nearest_architecture(architecture);

    *options = (struct options){{
        options->architecture,
        "--std=c++17",
        "--device-as-default-execution-space",
        "--minimal",
        /* Contraction would make a fused program round differently from its separate steps. */
        "--fmad=false",
        "--disable-warnings",
    }};
    options->wants_ptx = target != architecture;
    snprintf(options->architecture, sizeof options->architecture, "--gpu-architecture=%s_%d",
             options->wants_ptx ? "compute" : "sm", target);
}

/* Names in a comment all else that the machine code depends on, so the source is its whole key. */
static void print_provenance(const struct options *options, struct text *source)
{
    int major = 0, minor = 0;

    nvrtcVersion(&major, &minor);
    text_printf(source, "// NVRTC %d.%d, headers %s,", major, minor, embedded_digest);
    for (size_t i = 0; i < COUNT_OF(options->list); i++)
        text_printf(source, " %s", options->list[i]);
    text_add(source, "\n");
}

static void report_failure(nvrtcProgram program, nvrtcResult status, struct error *err)
{
    size_t log_bytes = 0;
    char *log = NULL;

    if (program && nvrtcGetProgramLogSize(program, &log_bytes) == NVRTC_SUCCESS)
        log = calloc(1, log_bytes + 1);
    if (log)
        nvrtcGetProgramLog(program, log);
    error_record(err, status == NVRTC_ERROR_OUT_OF_MEMORY ? ERROR_OUT_OF_MEMORY : ERROR_INTERNAL,
                 NULL, "cannot compile a kernel: %s: %s", nvrtcGetErrorString(status),
                 log ? log : "");
    free(log);
}

static void *compile(const char *source, const struct options *options, size_t *size_bytes,
                     struct error *err)
{
    nvrtcProgram program = NULL;
    void *cubin = NULL;
    nvrtcResult status = nvrtcCreateProgram(&program, source, "kernel.cu", embedded_count,
                                            embedded_texts, embedded_names);

    if (status == NVRTC_SUCCESS)
        status = nvrtcCompileProgram(program, COUNT_OF(options->list), options->list);
    if (status == NVRTC_SUCCESS)
        status = (options->wants_ptx ? nvrtcGetPTXSize : nvrtcGetCUBINSize)(program, size_bytes);
    if (status == NVRTC_SUCCESS) {
        cubin = malloc(*size_bytes);
        status = cubin ? (options->wants_ptx ? nvrtcGetPTX : nvrtcGetCUBIN)(program, cubin)
                       : NVRTC_ERROR_OUT_OF_MEMORY;
    }
    if (status != NVRTC_SUCCESS) {
        report_failure(program, status, err);
        free(cubin);
        cubin = NULL;
    }
    if (program)
        nvrtcDestroyProgram(&program);
    return cubin;
}

static void *find_or_compile(const char *source, const struct options *options, struct error *err)
{
    void *cubin = disk_cache_read(source);
    size_t size_bytes = 0;

    if (cubin)
        return cubin;
    cubin = compile(source, options, &size_bytes, err);
    if (cubin)
        disk_cache_write(source, cubin, size_bytes);
    return cubin;
}

void *compiler_build(const struct variant *variant, int architecture, struct error *err)
{
    struct options options;
    struct text source = {0};
    void *cubin = NULL;

    choose_options(&options, architecture);
    print_provenance(&options, &source);
    variant_print(variant, &source);
    if (source.failed)
        error_no_memory(err);
    else
        cubin = find_or_compile(source.bytes, &options, err);
    text_clear(&source);
    return cubin;
}
