/* Reference-counted memory, charged to the ledger, and the arrays that lie over it.
 * A device's buffer may be spilled to main memory whenever it is not pinned by a call or a
 * transfer. Any thread may call. */
#pragma once

#include "core/device/transfer.h"

enum buffer_place {
    PLACE_DEVICE,
    PLACE_HEAP,        /* replies, request bodies and spilled buffers */
    PLACE_PAGE_LOCKED, /* arrays on "host" */
};

/* The other buffers in which one has its bytes: see shards.h. */
struct buffer_parts {
    bool (*copy)(const struct buffer_parts *parts, size_t offset, void *bytes, size_t size_bytes,
                 bool writes, struct error *err);
    int count;
    struct buffer **items; /* references */
};

struct buffer {
    struct pool *pool;
    struct buffer_parts *parts; /* usually NULL; otherwise there is no `data` */
    struct device *home;        /* NULL for one that belongs in main memory */
    size_t size_bytes;
    enum lane_id
        lane; /* on whose stream it is freed, so that the lane can reuse the memory at once */
    atomic_int references;
    _Atomic uint64_t writes, landed_writes; /* the difference may be on the upload stream */
    atomic_bool lost_write, was_read_ahead;

    /* Guarded by the pool's mutex; `data` and `place` are stable while pinned. */
    char *data;
    enum buffer_place place;
    int pins;
    bool moving;
    struct link link; /* in home->buffers while on the device */
};

/* An immutable, dense, row-major value. Copying one does not take a reference. */
struct array {
    struct buffer *buffer;
    enum dtype dtype;
    struct shape shape;
};

/* The contents are undefined. */
struct buffer *buffer_create_host(struct pool *pool, size_t size_bytes, enum buffer_place place,
                                  struct error *err);
/* For these two the caller has reserved the bytes, and on success that charge moves to arrays. */
struct buffer *buffer_create_on_device(struct device *device, size_t size_bytes, struct error *err);
/* Takes over device memory that no stream is still working on. */
struct buffer *buffer_adopt(struct device *device, enum lane_id lane, void *data, size_t size_bytes,
                            struct error *err);

/* Takes over `parts`, which is from malloc, even if it fails. */
struct buffer *buffer_of_parts(struct device *home, struct buffer_parts *parts, size_t size_bytes,
                               struct error *err);

struct buffer *buffer_retain(struct buffer *buffer);
/* Takes void so that it can be deferred. */
void buffer_release(void *buffer);

/* Keeps the bytes wherever they are just now. */
void buffer_pin(struct buffer *buffer);
void buffer_unpin(struct buffer *buffer);

/* The index of the device that holds the bytes just now, or -1 for main memory. */
int buffer_location(struct buffer *buffer);

bool buffer_read(struct buffer *buffer, size_t offset, void *to, size_t size_bytes,
                 struct error *err);
/* For a reader that will come back for the `next_bytes` that follow. */
bool buffer_read_ahead(struct buffer *buffer, size_t offset, void *to, size_t size_bytes,
                       size_t next_bytes, struct read_ahead *ahead, struct error *err);
/* Shows the handler up to RING_CHUNK_BYTES, in the main memory that is nearest to them. */
bool buffer_consume(struct buffer *buffer, size_t offset, size_t size_bytes,
                    struct transfer_handler handler, struct error *err);

/* Only for a buffer that is not yet published. Call buffer_finish_writes after the last, and
 * before writing the same bytes again. */
bool buffer_write(struct buffer *buffer, size_t offset, const void *from, size_t size_bytes,
                  struct error *err);
/* As buffer_write, for up to RING_CHUNK_BYTES that the handler produces in place. */
bool buffer_produce(struct buffer *buffer, size_t offset, size_t size_bytes,
                    struct transfer_handler handler, struct error *err);
bool buffer_finish_writes(struct buffer *buffer, struct error *err);
/* Waits until no copy uses the buffer's device memory, so that it can be freed. */
bool buffer_finish_transfers(struct buffer *buffer, struct error *err);

/* Returns a new reference to the same bytes in main memory. */
struct buffer *buffer_to_host(struct buffer *buffer, struct error *err);
