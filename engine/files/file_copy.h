/* Moves a buffer's bytes from or to a file, on several threads, each of which reads or writes
 * pinned memory directly. Any thread may call. */
#pragma once

#include <semaphore.h>

#include "engine/base/request.h"

enum { FILE_COPY_MAX_THREADS = RING_CHUNKS / 2 };

struct file_copy {
    const struct request *request;   /* may be NULL */
    const struct value_array *array; /* with a buffer */
    int fd;
    size_t data_offset; /* in the file */
    bool to_file, big_endian;
    int thread_count;
    /* One is held for each piece, so that slow files cannot occupy a device's whole ring. */
    sem_t *permits;
};

bool file_copy_run(const struct file_copy *copy, struct error *err);

/* All the bytes or none. A file that ends before them is a conflict. */
bool file_read_at(int fd, size_t offset, char *to, size_t size_bytes, struct error *err);
bool file_write_at(int fd, size_t offset, const char *from, size_t size_bytes, struct error *err);
