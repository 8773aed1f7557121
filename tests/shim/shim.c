#include "tests/shim/shim.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/util.h"

struct shim_settings shim;
static _Thread_local int current_gpu = -1;
static atomic_int working_counts[SHIM_MAX_GPUS];

void shim_fail(const char *call, const char *format, ...)
{
    char text[300];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fprintf(stderr, "shim: %s: %s\n", call, text);
    abort();
}

static int read_number(const char *name, int otherwise, int most)
{
    const char *text = getenv(name);
    char *end = NULL;
    const long number = text ? strtol(text, &end, 10) : otherwise;

    if (number < 0 || number > most || (text && (end == text || *end)))
        shim_fail(name, "expected a number from 0 to %d", most);
    return (int)number;
}

static enum peers read_peers(const char *text)
{
    static const char *const names[] = {"all", "none", "pairs", "refused", "lossy", "broken"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!text || strcmp(text, names[i]) == 0)
            return (enum peers)i;
    shim_fail("ARRAYD_SHIM_PEERS", "expected all, none, pairs, refused, lossy or broken");
}

__attribute__((constructor)) static void read_settings(void)
{
    char *list = getenv("ARRAYD_SHIM_ARCHITECTURES");

    shim = (struct shim_settings){
        .forwards = read_number("ARRAYD_SHIM_FORWARD", 0, 1),
        .deals = read_number("ARRAYD_SHIM_DEAL", 0, 1),
        .gpu_count = read_number("ARRAYD_SHIM_GPUS", 16, SHIM_MAX_GPUS),
        .peers = read_peers(getenv("ARRAYD_SHIM_PEERS")),
        .driver_version = read_number("ARRAYD_SHIM_DRIVER", CUDART_VERSION, INT32_MAX),
        .nccl_start_ms = read_number("ARRAYD_SHIM_NCCL_START_MS", 0, INT32_MAX),
    };
    for (int gpu = 0; list && *list && gpu < SHIM_MAX_GPUS; gpu++) {
        shim.architectures[gpu] = (int)strtol(list, &list, 10);
        list += *list == ',';
    }
    /* No real server may find what stands in for compiled kernels. */
    if (!shim.forwards)
        setenv("ARRAYD_KERNEL_CACHE", "", 1);
}

void shim_trace(const char *event, int gpu)
{
    const char *path = getenv("ARRAYD_SHIM_TRACE");
    const int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;

    if (file >= 0) {
        dprintf(file, "%s %d\n", event, gpu);
        close(file);
    }
}

int shim_current_gpu(const char *call)
{
    if (current_gpu < 0)
        shim_fail(call, "the thread has selected no GPU, so this makes a context on GPU 0");
    return current_gpu;
}

void shim_switch_gpu(int gpu)
{
    static atomic_bool has_context[SHIM_MAX_GPUS];

    current_gpu = gpu;
    if (!atomic_exchange(&has_context[gpu], true))
        shim_trace("context", gpu);
}

int shim_architecture(int gpu)
{
    return shim.architectures[gpu] ? shim.architectures[gpu] : 90;
}

void shim_count_working(int gpu, int change)
{
    working_counts[gpu] += change;
}

void shim_await_idle(void)
{
    for (int gpu = 0; gpu < SHIM_MAX_GPUS; gpu++)
        while (working_counts[gpu] > 0)
            usleep(200);
}

void shim_load_code(const char *call)
{
    const int gpu = shim_current_gpu(call);

    if (working_counts[gpu] > 0)
        shim_trace("stall", gpu);
}
