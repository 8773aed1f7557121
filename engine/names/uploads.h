/* Arrays that are arriving in pieces. Any thread may call.
 *
 * An upload can be sealed only when every byte has been written and no write is under way, and a
 * sealed one takes no more. So a published array never changes, and never shows unwritten memory.
 */
#pragma once

#include "engine/base/limits.h"
#include "engine/base/request.h"

struct uploads;

/* One write. It ends as a failure, unless it has been finished, when its arena is cleared. */
struct upload_piece {
    struct buffer *buffer;
    size_t offset_bytes, size_bytes;
    struct open_upload *upload; /* NULL once it has ended */
};

/* The limits are borrowed. */
struct uploads *uploads_create(const struct engine_limits *limits, struct error *err);
void uploads_destroy(struct uploads *uploads);
/* Drops those that have been idle for --upload-idle. */
void uploads_tidy(struct uploads *uploads);

/* Takes its own reference to the array's buffer. Returns the id, in the arena. */
const char *uploads_begin(struct uploads *uploads, const struct request *request,
                          const struct value_array *array, struct error *err);
/* The memory goes when the writes that are under way have ended. */
bool uploads_abort(struct uploads *uploads, const struct request *request, const char *id,
                   struct error *err);

struct upload_piece *uploads_claim(struct uploads *uploads, const struct request *request,
                                   const char *id, size_t offset_bytes, size_t size_bytes,
                                   struct error *err);
/* For a piece whose bytes have all been given to buffer_write. */
bool upload_piece_finish(struct upload_piece *piece, struct error *err);

/* Lends the complete array, until upload_unseal ends the upload or opens it again. */
struct open_upload *uploads_seal(struct uploads *uploads, const struct request *request,
                                 const char *id, struct value_array *array, struct error *err);
void upload_unseal(struct open_upload *upload, bool committed);
