/* Reads any part of a .npy file's array as native, row-major bytes, however the file stores it.
 * Only for files that nobody else changes: a column-major one is mapped. */
#pragma once

#include "engine/files/npy_file.h"

struct npy_rows {
    const struct npy_layout *layout;
    int fd;
    const char *map; /* of the whole file, if it is column-major */
};

/* Takes over `fd`. Call npy_rows_close whatever this returns. */
bool npy_rows_open(struct npy_rows *rows, int fd, const struct npy_layout *layout,
                   struct error *err);
void npy_rows_close(const struct npy_rows *rows);

/* The range must hold whole elements. */
bool npy_rows_read(const struct npy_rows *rows, size_t offset, char *to, size_t size_bytes,
                   struct error *err);
/* Fills a buffer of the array's size. */
bool npy_rows_load(const struct npy_rows *rows, struct engine *engine, struct buffer *buffer,
                   struct error *err);
