/* Copies between ordinary main memory and a device, through its ring of pinned chunks. These use
 * the copy streams and need no lease. Any thread may call.
 *
 * Nobody holds a chunk between calls. What a chunk has gathered is sent on, and what it has read
 * ahead is dropped, by whoever needs it next, so a transfer that stalls delays no other. */
#pragma once

#include "core/device/pool.h"

/* Produces or consumes bytes where they lie. */
struct transfer_handler {
    bool (*handle)(void *context, char *bytes, size_t size_bytes, struct error *err);
    void *context;
};

/* Where one reader's next bytes have been sent for. Starts as all zeroes. */
struct read_ahead {
    struct ring_chunk *chunk;
    uint64_t turn;
    const char *from;
    size_t size_bytes;
};

/* `from` may be reused on return, but the data is in place only after transfer_finish_uploads. */
bool transfer_upload(struct device *device, void *to, const void *from, size_t size_bytes,
                     struct error *err);
/* As transfer_upload, but joins consecutive pieces into one copy, which any thread may start.
 * `lost` belongs to the allocation that is written, and is set if that fails. */
bool transfer_gather(struct device *device, char *to, const char *from, size_t size_bytes,
                     atomic_bool *lost, struct error *err);
/* Uploads up to RING_CHUNK_BYTES that the handler produces in pinned memory. */
bool transfer_produce(struct device *device, void *to, size_t size_bytes,
                      struct transfer_handler handler, struct error *err);
bool transfer_finish_uploads(struct device *device, struct error *err);

bool transfer_download(struct device *device, void *to, const void *from, size_t size_bytes,
                       struct error *err);
/* As transfer_download, and sends for the `next_bytes` that follow. The memory may be freed only
 * after transfer_finish_downloads. */
bool transfer_download_ahead(struct device *device, char *to, const char *from, size_t size_bytes,
                             size_t next_bytes, struct read_ahead *ahead, struct error *err);
/* Downloads up to RING_CHUNK_BYTES, which the handler consumes in pinned memory. */
bool transfer_consume(struct device *device, const void *from, size_t size_bytes,
                      struct transfer_handler handler, struct error *err);
bool transfer_finish_downloads(struct device *device, struct error *err);

/* Copies at once, without the ring, to or from pinned memory. */
bool transfer_pinned(struct device *device, struct backend_stream *stream, struct copy_work work,
                     struct error *err);
