/* The input is the start of a .npy file. A header that is accepted must survive being rewritten. */
#include <stdlib.h>
#include <string.h>

#include "engine/files/npy.h"
#include "server/wire/foreign.h"
#include "tests/fuzz/fuzz.h"

static bool read_header(const char *bytes, size_t length, struct npy_header *header)
{
    struct error err = {0};
    size_t data_offset;

    if (!npy_has_magic(bytes, length)) {
        foreign_explain(bytes, length, &err);
        foreign_name(bytes, length, 4);
        return false;
    }
    return npy_measure(bytes, length, 64 * KIB, &data_offset, &err) &&
           npy_read_header(bytes, MIN(length, data_offset), header, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct npy_header first, second;
    struct text text = {0};

    if (!read_header((const char *)data, size, &first))
        return 0;
    npy_write_header(&text, &first.array);
    if (!read_header(text.bytes, text.length, &second) || first.array.dtype != second.array.dtype ||
        strcmp(shape_format(&first.array.shape).text, shape_format(&second.array.shape).text) != 0)
        abort();
    text_clear(&text);
    return 0;
}
