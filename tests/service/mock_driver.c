/* Stands for libcuda.so.1 beside the CPU backend, for the Python client. Device memory is main
 * memory. GPU 0 is the server's, and GPU 1 is another. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, MAP_REFUSED = 205 };
enum { GPUS = 2, MAX_DEPTH = 8, MAX_MAPPINGS = 256 };

struct handle {
    char path[64];
};

/* The tests read and set these. */
atomic_int allocations, mappings, maps_made, synchronizations, refuses_to_map;

static _Thread_local int depth, current[MAX_DEPTH];
static struct {
    void *_Atomic data;
    size_t size_bytes;
} mapped[MAX_MAPPINGS];

static int in_context(void)
{
    return depth > 0 ? 0 : INVALID_CONTEXT;
}

int cuInit(unsigned flags)
{
    return flags ? INVALID_VALUE : 0;
}

int cuGetErrorString(int status, const char **text)
{
    *text = status == MAP_REFUSED ? "mapping failed" : "misuse";
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = GPUS;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid_v2(unsigned char *uuid, int device)
{
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "r");

    for (int i = 0; file && i < 16 && fscanf(file, "%2hhx-", &uuid[i]) == 1; i++)
        continue;
    if (file)
        fclose(file);
    uuid[0] ^= device;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = (void *)(intptr_t)(device + 1);
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    if (depth == MAX_DEPTH)
        return INVALID_VALUE;
    current[depth++] = (int)(intptr_t)context - 1;
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    if (depth == 0)
        return INVALID_CONTEXT;
    *context = (void *)(intptr_t)(current[--depth] + 1);
    return 0;
}

int cuCtxGetDevice(int *device)
{
    if (depth > 0)
        *device = current[depth - 1];
    return in_context();
}

int cuCtxSynchronize(void)
{
    synchronizations++;
    return in_context();
}

int cuStreamSynchronize(void *stream)
{
    return stream ? INVALID_VALUE : in_context();
}

int cuMemAlloc_v2(void **data, size_t size_bytes)
{
    *data = malloc(size_bytes);
    allocations++;
    return size_bytes ? in_context() : INVALID_VALUE;
}

int cuMemFree_v2(void *data)
{
    free(data);
    allocations--;
    return in_context();
}

int cuMemcpy(void *to, const void *from, size_t size_bytes)
{
    memcpy(to, from, size_bytes);
    return in_context();
}

int cuIpcOpenMemHandle_v2(void **data, struct handle handle, unsigned flags)
{
    const int fd = refuses_to_map || flags != 1 ? -1 : open(handle.path, O_RDWR);

    if (fd < 0)
        return MAP_REFUSED;
    const size_t size_bytes = (size_t)lseek(fd, 0, SEEK_END);
    *data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    for (int i = 0; i < MAX_MAPPINGS; i++)
        if (atomic_compare_exchange_strong(&mapped[i].data, &(void *){NULL}, *data)) {
            mapped[i].size_bytes = size_bytes;
            mappings++;
            maps_made++;
            return in_context();
        }
    return MAP_REFUSED;
}

int cuIpcCloseMemHandle(void *data)
{
    for (int i = 0; i < MAX_MAPPINGS; i++)
        if (mapped[i].data == data) {
            const size_t size_bytes = mapped[i].size_bytes;

            mapped[i].data = NULL;
            munmap(data, size_bytes);
            mappings--;
            return in_context();
        }
    return INVALID_VALUE;
}
