/* A file holds the value, the key, and a checksum of both. */
#include "kernels/cuda/runtime/disk_cache.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/util.h"

/* Clients choose the expressions, so the directory needs a bound: keys that hash to one file take
 * turns in it. */
enum { FILE_COUNT = 32749, MAX_FILE_BYTES = 16 << 20 };

static bool find_path(const char *key, char path[static PATH_MAX])
{
    static const struct {
        const char *variable, *below;
    } places[] = {
        {"ARRAYD_KERNEL_CACHE", ""}, {"XDG_CACHE_HOME", "/arrayd"}, {"HOME", "/.cache/arrayd"}};
    const unsigned file = hash_bytes(HASH_SEED, key, strlen(key)) % FILE_COUNT;

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *base = getenv(places[i].variable);

        if (base && *base)
            return snprintf(path, PATH_MAX, "%s%s/%04x.kernel", base, places[i].below, file) <
                   PATH_MAX;
        if (base && i == 0)
            break;
    }
    return false;
}

static char *read_file(const char *path, size_t *size_bytes)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat facts;
    char *bytes = NULL;

    if (file < 0)
        return NULL;
    /* This is code to run, so only our own or root's will do. */
    if (fstat(file, &facts) == 0 && (facts.st_uid == geteuid() || facts.st_uid == 0) &&
        facts.st_size > 0 && facts.st_size <= MAX_FILE_BYTES) {
        *size_bytes = (size_t)facts.st_size;
        bytes = malloc(*size_bytes);
    }
    if (bytes && read(file, bytes, *size_bytes) != facts.st_size) {
        free(bytes);
        bytes = NULL;
    }
    close(file);
    return bytes;
}

static bool holds_key(const char *bytes, size_t size_bytes, const char *key)
{
    const size_t key_bytes = strlen(key);
    uint64_t checksum;

    if (size_bytes <= key_bytes + sizeof checksum)
        return false;
    const size_t summed_bytes = size_bytes - sizeof checksum;
    memcpy(&checksum, bytes + summed_bytes, sizeof checksum);
    return memcmp(bytes + summed_bytes - key_bytes, key, key_bytes) == 0 &&
           checksum == hash_bytes(HASH_SEED, bytes, summed_bytes);
}

void *disk_cache_read(const char *key)
{
    char path[PATH_MAX];
    size_t size_bytes = 0;
    char *bytes = find_path(key, path) ? read_file(path, &size_bytes) : NULL;

    if (bytes && holds_key(bytes, size_bytes, key))
        return bytes;
    free(bytes);
    return NULL;
}

static void make_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

static bool write_bytes(int file, const void *bytes, size_t size_bytes)
{
    return write(file, bytes, size_bytes) == (ssize_t)size_bytes;
}

void disk_cache_write(const char *key, const void *value, size_t size_bytes)
{
    const uint64_t checksum =
        hash_bytes(hash_bytes(HASH_SEED, value, size_bytes), key, strlen(key));
    char path[PATH_MAX], draft[PATH_MAX + 8];

    if (size_bytes > MAX_FILE_BYTES || !find_path(key, path))
        return;
    make_parents(path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    const int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    const bool written = write_bytes(file, value, size_bytes) &&
                         write_bytes(file, key, strlen(key)) &&
                         write_bytes(file, &checksum, sizeof checksum);
    if (close(file) != 0 || !written || rename(draft, path) != 0)
        unlink(draft);
}
