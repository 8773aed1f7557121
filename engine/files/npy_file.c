#include "engine/files/npy_file.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "engine/files/file_copy.h"
#include "engine/run/placement.h"

static struct file_copy plan_copy(struct engine *engine, const struct request *request, int fd,
                                  const struct value_array *array)
{
    return (struct file_copy){request, array, fd, .thread_count = (int)engine->limits.file_threads,
                              .permits = &engine->file_permits};
}

static bool read_header(int fd, size_t length, struct npy_header *header, struct error *err)
{
    char *text = malloc(length);
    const bool ok = (text || error_no_memory(err)) && file_read_at(fd, 0, text, length, err) &&
                    npy_read_header(text, length, header, err);

    free(text);
    return ok;
}

static bool examine(int fd, struct stat *status, struct error *err)
{
    return (fstat(fd, status) == 0 && S_ISREG(status->st_mode)) ||
           error_invalid(err, "path", "the path names something other than a regular file");
}

bool npy_file_inspect(int fd, size_t max_header_bytes, struct npy_layout *layout, struct error *err)
{
    char preamble[NPY_PREAMBLE_BYTES];
    struct stat status;

    if (!examine(fd, &status, err))
        return false;
    const size_t file_bytes = (size_t)status.st_size, length = MIN(file_bytes, sizeof preamble);
    if (!file_read_at(fd, 0, preamble, length, err))
        return false;
    if (!npy_has_magic(preamble, length))
        return error_set(err, ERROR_INVALID_FORMAT, "path",
                         "the file is not a .npy file; write it with numpy.save");
    if (!npy_measure(preamble, length, max_header_bytes, &layout->data_offset, err) ||
        !read_header(fd, MIN(file_bytes, layout->data_offset), &layout->header, err))
        return false;
    return npy_layout_bytes(layout) == file_bytes - layout->data_offset ||
           error_set(err, ERROR_INVALID_FORMAT, "path",
                     "the .npy header calls for %zu bytes of data, but the file has %zu",
                     npy_layout_bytes(layout), file_bytes - layout->data_offset);
}

bool npy_file_read(struct engine *engine, const struct request *request, int fd,
                   const struct npy_layout *layout, struct buffer *buffer, struct error *err)
{
    const struct value_array array = {layout->header.array.dtype, .buffer = buffer};
    struct file_copy copy = plan_copy(engine, request, fd, &array);

    copy.data_offset = layout->data_offset;
    copy.big_endian = layout->header.big_endian;
    return file_copy_run(&copy, err);
}

static bool check_unchanged(int fd, const struct stat *before, struct error *err)
{
    struct stat after;

    return (fstat(fd, &after) == 0 && after.st_size == before->st_size &&
            after.st_mtim.tv_sec == before->st_mtim.tv_sec &&
            after.st_mtim.tv_nsec == before->st_mtim.tv_nsec) ||
           error_set(err, ERROR_CONFLICT, "path",
                     "the file changed while it was read; write it under another name, and rename "
                     "it when it is complete");
}

bool npy_file_load(struct engine *engine, const struct request *request, int fd,
                   const struct value *device, struct value_array *array, struct error *err)
{
    struct npy_layout layout;
    struct stat status;

    if (!examine(fd, &status, err) ||
        !npy_file_inspect(fd, (size_t)engine->limits.npy_header_bytes, &layout, err))
        return false;
    *array = layout.header.array;
    struct device *home;
    array->buffer =
        engine_choose_home(engine, device, npy_layout_bytes(&layout), &home, err)
            ? engine_create_buffer(engine, request, home, npy_layout_bytes(&layout), err)
            : NULL;
    return array->buffer && npy_file_read(engine, request, fd, &layout, array->buffer, err) &&
           check_unchanged(fd, &status, err);
}

bool npy_file_save(struct engine *engine, const struct request *request, int fd,
                   const struct array *source, struct error *err)
{
    const struct value_array array = {source->dtype, source->shape, .buffer = source->buffer};
    struct file_copy copy = plan_copy(engine, request, fd, &array);
    struct text header = {0};

    npy_write_header(&header, &array);
    copy.to_file = true;
    copy.data_offset = header.length;
    const bool ok = (!header.failed || error_no_memory(err)) &&
                    file_write_at(fd, 0, header.bytes, header.length, err) &&
                    file_copy_run(&copy, err);
    text_clear(&header);
    return ok;
}
