/* The header of NumPy's .npy format, versions 1 to 3. Any thread may call. */
#pragma once

#include "core/base/text.h"
#include "engine/bind/value.h"

/* The magic, the version and the header's length. Every valid file is longer. */
enum { NPY_PREAMBLE_BYTES = 12 };

/* Ends a message about a file that may have been damaged on its way. */
#define NPY_CURL_HINT "with curl, send a file as --data-binary @file"

struct npy_header {
    struct value_array array; /* without its data */
    bool big_endian;
};

bool npy_has_magic(const char *bytes, size_t length);

/* From the start of a file, finds where its data begins. */
bool npy_measure(const char *bytes, size_t length, size_t max_header_bytes, size_t *data_offset,
                 struct error *err);

/* `length` is what npy_measure gave, or less if the file ends before that. */
bool npy_read_header(const char *bytes, size_t length, struct npy_header *header,
                     struct error *err);

/* Appends everything that comes before the data. */
void npy_write_header(struct text *text, const struct value_array *array);

/* Turns big-endian elements into native ones. */
void npy_swap_bytes(char *bytes, size_t length, enum dtype dtype);
