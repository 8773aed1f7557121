#include "server/auth/secret_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/base/util.h"

/* So that a wrong path, such as a device's, cannot take all memory. */
#define MAX_BYTES (16 * MIB)

static bool refuse(const char *flag, const char *path, int reason, struct error *err)
{
    return error_invalid(err, NULL, "cannot read %s %s: %s", flag, path, strerror(reason));
}

bool secret_file_read(const char *flag, const char *path, struct text *text, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    char block[4096];
    size_t length = sizeof block;

    if (!file)
        return refuse(flag, path, errno, err);
    while (length == sizeof block && text->length <= MAX_BYTES && !text->failed) {
        length = fread(block, 1, sizeof block, file);
        text_append(text, block, length);
    }
    const int reason = ferror(file) ? errno : text->length > MAX_BYTES ? EFBIG : 0;
    fclose(file);
    if (reason)
        return refuse(flag, path, reason, err);
    return !text->failed || error_no_memory(err);
}
