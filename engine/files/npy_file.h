/* Whole .npy files, from and to open descriptors. Any thread may call. */
#pragma once

#include "engine/base/state.h"
#include "engine/files/npy.h"

struct npy_layout {
    struct npy_header header;
    size_t data_offset;
};

static inline size_t npy_layout_bytes(const struct npy_layout *layout)
{
    return shape_bytes(&layout->header.array.shape, layout->header.array.dtype);
}

/* Reads the header, and checks the file's length against it. */
bool npy_file_inspect(int fd, size_t max_header_bytes, struct npy_layout *layout,
                      struct error *err);
/* Fills a buffer with native elements, in the file's order. `request` may be NULL. */
bool npy_file_read(struct engine *engine, const struct request *request, int fd,
                   const struct npy_layout *layout, struct buffer *buffer, struct error *err);

/* The request's arena holds the array's buffer. `device` is the call's argument, or NULL. */
bool npy_file_load(struct engine *engine, const struct request *request, int fd,
                   const struct value *device, struct value_array *array, struct error *err);
bool npy_file_save(struct engine *engine, const struct request *request, int fd,
                   const struct array *source, struct error *err);
