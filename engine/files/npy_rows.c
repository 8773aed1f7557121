#include "engine/files/npy_rows.h"

#include <string.h>
#include <sys/mman.h>

#include "engine/files/directory.h"
#include "engine/files/exchange_dir.h"
#include "engine/files/file_copy.h"

static size_t file_bytes(const struct npy_layout *layout)
{
    return layout->data_offset + npy_layout_bytes(layout);
}

bool npy_rows_open(struct npy_rows *rows, int fd, const struct npy_layout *layout,
                   struct error *err)
{
    *rows = (struct npy_rows){layout, fd};
    if (!layout->header.array.fortran || npy_layout_bytes(layout) == 0)
        return true;
    const char *map = mmap(NULL, file_bytes(layout), PROT_READ, MAP_PRIVATE, fd, 0);
    if (map == MAP_FAILED)
        return file_error("map the file", err);
    rows->map = map;
    return true;
}

void npy_rows_close(const struct npy_rows *rows)
{
    if (rows->map)
        munmap((void *)rows->map, file_bytes(rows->layout));
    descriptor_close(rows->fd);
}

static void gather(const struct npy_rows *rows, size_t offset, char *to, size_t size_bytes)
{
    const struct shape *shape = &rows->layout->header.array.shape;
    const int64_t item_bytes = (int64_t)dtype_size(rows->layout->header.array.dtype);
    int64_t index[MAX_DIMS] = {0}, strides[MAX_DIMS] = {0};
    int64_t rest = (int64_t)offset / item_bytes, from = (int64_t)rows->layout->data_offset;

    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        strides[axis] = shape_span(shape, 0, axis) * item_bytes;
        index[axis] = rest % shape->dims[axis];
        rest /= shape->dims[axis];
        from += index[axis] * strides[axis];
    }
    for (const char *end = to + size_bytes; to < end; to += item_bytes) {
        memcpy(to, rows->map + from, (size_t)item_bytes);
        for (int axis = shape->ndim - 1; axis >= 0; axis--) {
            from += strides[axis];
            if (++index[axis] < shape->dims[axis])
                break;
            from -= index[axis] * strides[axis];
            index[axis] = 0;
        }
    }
}

bool npy_rows_read(const struct npy_rows *rows, size_t offset, char *to, size_t size_bytes,
                   struct error *err)
{
    const struct npy_layout *layout = rows->layout;

    if (rows->map)
        gather(rows, offset, to, size_bytes);
    else if (!file_read_at(rows->fd, layout->data_offset + offset, to, size_bytes, err))
        return false;
    if (layout->header.big_endian)
        npy_swap_bytes(to, size_bytes, layout->header.array.dtype);
    return true;
}

struct row_piece {
    const struct npy_rows *rows;
    size_t offset;
};

static bool read_piece(void *context, char *bytes, size_t size_bytes, struct error *err)
{
    const struct row_piece *piece = context;

    return npy_rows_read(piece->rows, piece->offset, bytes, size_bytes, err);
}

bool npy_rows_load(const struct npy_rows *rows, struct engine *engine, struct buffer *buffer,
                   struct error *err)
{
    if (!rows->map)
        return npy_file_read(engine, NULL, rows->fd, rows->layout, buffer, err);
    for (struct row_piece piece = {rows}; piece.offset < buffer->size_bytes;
         piece.offset += RING_CHUNK_BYTES)
        if (!buffer_produce(buffer, piece.offset,
                            MIN(buffer->size_bytes - piece.offset, RING_CHUNK_BYTES),
                            (struct transfer_handler){read_piece, &piece}, err))
            return false;
    return buffer_finish_writes(buffer, err);
}
