#include "engine/files/zip_bytes.h"

static zip_int64_t read_on(struct zip_bytes *self, char *to, uint64_t capacity)
{
    const size_t length = MIN(capacity, self->bytes.size_bytes - self->position);

    if (!self->bytes.read(self->bytes.context, self->position, to, length, &self->failure)) {
        self->has_failed = true;
        zip_error_set(&self->error, ZIP_ER_CANCELLED, 0);
        return -1;
    }
    self->position += length;
    return (zip_int64_t)length;
}

static zip_int64_t seek(struct zip_bytes *self, void *args, uint64_t length)
{
    const zip_int64_t position = zip_source_seek_compute_offset(
        self->position, self->bytes.size_bytes, args, length, &self->error);

    if (position < 0)
        return -1;
    self->position = (uint64_t)position;
    return 0;
}

static zip_int64_t describe(const struct zip_bytes *self, zip_stat_t *status)
{
    zip_stat_init(status);
    status->valid = ZIP_STAT_SIZE;
    status->size = self->bytes.size_bytes;
    return sizeof *status;
}

static zip_int64_t obey(void *context, void *data, zip_uint64_t length, zip_source_cmd_t command)
{
    struct zip_bytes *self = context;

    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
        return describe(self, data);
    case ZIP_SOURCE_OPEN:
        self->position = 0;
        return 0;
    case ZIP_SOURCE_READ:
        return read_on(self, data, length);
    case ZIP_SOURCE_SEEK:
        return seek(self, data, length);
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)self->position;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&self->error, data, length);
    default: /* closing and freeing */
        return 0;
    }
}

zip_source_t *zip_bytes_open(struct zip_bytes *zip_bytes)
{
    return zip_source_function_create(obey, zip_bytes, &zip_bytes->error);
}
