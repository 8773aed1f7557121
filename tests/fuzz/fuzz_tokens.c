/* The input is a file for --tokens. */
#include <stdlib.h>
#include <string.h>

#include "server/auth/token_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct error err;

    for (const struct token_line *line = token_file_parse(&arena, (const char *)data, size, &err);
         line; line = line->next)
        if (!*line->token || strlen(line->namespace) > NAMESPACE_MAX_BYTES ||
            strchr(line->namespace, '/') || line->quota_bytes == 0 || line->quota_bytes < -1)
            abort();
    arena_clear(&arena);
    return 0;
}
