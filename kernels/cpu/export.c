#include "kernels/cpu/export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct cpu_export {
    struct exported_memory memory; /* first, so that it leads back here */
    int fd;
};

void cpu_machine_uuid(unsigned char uuid[DEVICE_UUID_BYTES])
{
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    char digits[3];

    if (!file)
        return;
    for (int i = 0; i < DEVICE_UUID_BYTES && fscanf(file, "%2[0-9a-f]-", digits) == 1; i++)
        uuid[i] = (unsigned char)strtoul(digits, NULL, 16);
    fclose(file);
}

/* Without the seals, whoever opens the file could shorten it, and a copy would then crash. */
static void *map_sealed(int fd, size_t size_bytes)
{
    if (fd < 0 || ftruncate(fd, (off_t)size_bytes) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return MAP_FAILED;
    return mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

struct exported_memory *cpu_export_alloc(struct backend_stream *stream, size_t size_bytes,
                                         struct error *err)
{
    struct cpu_export *exported = malloc(sizeof *exported);

    (void)stream;
    if (!exported) {
        error_no_memory(err);
        return NULL;
    }
    const int fd = memfd_create("arrayd-region", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    *exported = (struct cpu_export){{map_sealed(fd, size_bytes), size_bytes}, fd};
    if (exported->memory.data == MAP_FAILED) {
        error_record(err, ERROR_OUT_OF_MEMORY, NULL, "cannot allocate memory to share: %s",
                     strerror(errno));
        cpu_export_free(&exported->memory);
        return NULL;
    }
    snprintf((char *)exported->memory.handle, EXPORT_HANDLE_BYTES, "/proc/%d/fd/%d", getpid(), fd);
    return &exported->memory;
}

void cpu_export_free(struct exported_memory *memory)
{
    struct cpu_export *exported = (struct cpu_export *)memory;

    if (!exported)
        return;
    if (memory->data != MAP_FAILED)
        munmap(memory->data, memory->size_bytes);
    if (exported->fd >= 0)
        close(exported->fd);
    free(exported);
}
