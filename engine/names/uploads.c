#include "engine/names/uploads.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/namespace.h"
#include "engine/names/ranges.h"

struct uploads {
    const struct engine_limits *limits;
    pthread_mutex_t mutex;
    struct link open; /* the longest idle first */
    void *by_id;      /* a tsearch tree of the same */
};

/* Guarded by the mutex. It is freed when it has left the list and has no users. */
struct open_upload {
    char id[RANDOM_ID_BYTES]; /* first, so that an id can stand for the upload in a search */
    struct link link;
    struct uploads *uploads;
    struct name_space *space; /* charged for it, unless it is sealed */
    struct value_array array;
    struct ranges ranges;
    int users;
    bool sealed;
    int64_t used_at_us;
};

static int compare_ids(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void charge(const struct open_upload *upload, int sign)
{
    upload->space->kept_bytes += sign * (int64_t)upload->array.buffer->size_bytes;
}

static void close_upload(struct open_upload *upload)
{
    charge(upload, -1);
    share_return(&upload->space->share, LIMIT_UPLOADS, !link_is_alone(&upload->link));
    link_remove(&upload->link);
    tdelete(upload, &upload->uploads->by_id, compare_ids);
}

/* Releasing a buffer can wait, so it happens outside the lock. */
static void unlock_and_collect(struct open_upload *upload)
{
    const bool unwanted = link_is_alone(&upload->link) && upload->users == 0;

    upload->used_at_us = monotonic_us();
    if (!link_is_alone(&upload->link))
        list_move_to_end(&upload->uploads->open, &upload->link);
    pthread_mutex_unlock(&upload->uploads->mutex);
    if (!unwanted)
        return;
    buffer_release(upload->array.buffer);
    ranges_clear(&upload->ranges);
    free(upload);
}

/* One that is in use is passed over until its users have ended. */
static struct open_upload *find_idle(struct uploads *uploads, int64_t since_us)
{
    for (struct link *link = uploads->open.next; link != &uploads->open; link = link->next) {
        struct open_upload *upload = LINK_OWNER(link, struct open_upload, link);

        if (upload->users == 0)
            return upload->used_at_us <= since_us ? upload : NULL;
    }
    return NULL;
}

static void drop_idle(struct uploads *uploads, int64_t since_us)
{
    pthread_mutex_lock(&uploads->mutex);
    for (struct open_upload *upload; (upload = find_idle(uploads, since_us));) {
        close_upload(upload);
        unlock_and_collect(upload);
        pthread_mutex_lock(&uploads->mutex);
    }
    pthread_mutex_unlock(&uploads->mutex);
}

void uploads_tidy(struct uploads *uploads)
{
    drop_idle(uploads, monotonic_us() - 1000 * uploads->limits->upload_idle_ms);
}

struct uploads *uploads_create(const struct engine_limits *limits, struct error *err)
{
    struct uploads *uploads = malloc(sizeof *uploads);

    if (!uploads) {
        error_no_memory(err);
        return NULL;
    }
    *uploads = (struct uploads){limits, PTHREAD_MUTEX_INITIALIZER};
    link_init(&uploads->open);
    return uploads;
}

void uploads_destroy(struct uploads *uploads)
{
    if (!uploads)
        return;
    drop_idle(uploads, INT64_MAX);
    free(uploads);
}

static bool add_upload(struct uploads *uploads, struct open_upload *upload, struct error *err)
{
    struct share *share = &upload->space->share;

    if (!share_take(share, LIMIT_UPLOADS, 1, err))
        return false;
    pthread_mutex_lock(&uploads->mutex);
    const bool added = tsearch(upload, &uploads->by_id, compare_ids) != NULL;
    if (added) {
        buffer_retain(upload->array.buffer);
        list_append(&uploads->open, &upload->link);
    }
    pthread_mutex_unlock(&uploads->mutex);
    share_return(share, LIMIT_UPLOADS, !added);
    return added || error_no_memory(err);
}

const char *uploads_begin(struct uploads *uploads, const struct request *request,
                          const struct value_array *array, struct error *err)
{
    char *id = arena_alloc(request->arena, RANDOM_ID_BYTES);
    struct open_upload *upload = id ? malloc(sizeof *upload) : NULL;

    if (!upload) {
        error_no_memory(err);
        return NULL;
    }
    *upload = (struct open_upload){.uploads = uploads,
                                   .space = request->caller.space,
                                   .array = *array,
                                   .used_at_us = monotonic_us()};
    if (random_id(id, err) &&
        caller_charge(&request->caller, (int64_t)array->buffer->size_bytes, err)) {
        memcpy(upload->id, id, sizeof upload->id);
        if (add_upload(uploads, upload, err))
            return id;
        charge(upload, -1);
    }
    free(upload);
    return NULL;
}

/* Holds the mutex if it succeeds. */
static struct open_upload *lock_upload(struct uploads *uploads, const struct request *request,
                                       const char *id, struct error *err)
{
    pthread_mutex_lock(&uploads->mutex);
    struct open_upload *const *node = tfind(id, &uploads->by_id, compare_ids);
    struct open_upload *found = node && (*node)->space == request->caller.space ? *node : NULL;
    if (found && !found->sealed)
        return found;
    pthread_mutex_unlock(&uploads->mutex);
    if (found)
        error_record(err, ERROR_CONFLICT, "upload", "the upload is being committed");
    else
        error_record(err, ERROR_NOT_FOUND, "upload",
                     "there is no upload \"%.64s\"; one ends when it is committed or aborted, or "
                     "has been idle for --upload-idle",
                     id);
    return NULL;
}

bool uploads_abort(struct uploads *uploads, const struct request *request, const char *id,
                   struct error *err)
{
    struct open_upload *upload = lock_upload(uploads, request, id, err);

    if (!upload)
        return false;
    close_upload(upload);
    unlock_and_collect(upload);
    return true;
}

static void end_piece(struct upload_piece *piece, bool written)
{
    struct open_upload *upload = piece->upload;

    if (!upload)
        return;
    piece->upload = NULL;
    pthread_mutex_lock(&upload->uploads->mutex);
    if (piece->size_bytes > 0)
        ranges_settle(&upload->ranges, piece->offset_bytes, written);
    upload->users--;
    unlock_and_collect(upload);
}

/* What it has written must land before another write may claim the same bytes. */
static void abandon_piece(void *object)
{
    struct upload_piece *piece = object;
    struct error ignored;

    if (piece->upload)
        buffer_finish_writes(piece->buffer, &ignored);
    end_piece(piece, false);
}

bool upload_piece_finish(struct upload_piece *piece, struct error *err)
{
    const bool ok = buffer_finish_writes(piece->buffer, err);

    end_piece(piece, ok);
    return ok;
}

static bool claim_bytes(struct open_upload *upload, size_t first, size_t size_bytes,
                        struct error *err)
{
    const size_t total_bytes = upload->array.buffer->size_bytes;

    if (first > total_bytes || size_bytes > total_bytes - first)
        return error_invalid(err, "offset", "%zu bytes at offset %zu pass the upload's end, at %zu",
                             size_bytes, first, total_bytes);
    return size_bytes == 0 || ranges_claim(&upload->ranges, first, first + size_bytes,
                                           (size_t)upload->uploads->limits->max_upload_ranges, err);
}

struct upload_piece *uploads_claim(struct uploads *uploads, const struct request *request,
                                   const char *id, size_t offset_bytes, size_t size_bytes,
                                   struct error *err)
{
    struct upload_piece *piece = arena_alloc(request->arena, sizeof *piece);

    if (!piece || !arena_defer(request->arena, abandon_piece, piece)) {
        error_no_memory(err);
        return NULL;
    }
    struct open_upload *upload = lock_upload(uploads, request, id, err);
    if (!upload)
        return NULL;
    if (claim_bytes(upload, offset_bytes, size_bytes, err)) {
        *piece = (struct upload_piece){upload->array.buffer, offset_bytes, size_bytes, upload};
        upload->users++;
    }
    pthread_mutex_unlock(&uploads->mutex);
    return piece->upload ? piece : NULL;
}

static bool check_complete(const struct open_upload *upload, struct error *err)
{
    const struct byte_range gap =
        ranges_find_gap(&upload->ranges, upload->array.buffer->size_bytes);

    if (gap.first == gap.end)
        return true;
    error_record(err, upload->users ? ERROR_CONFLICT : ERROR_INVALID_ARGUMENT, "upload",
                 "bytes %zu to %zu have not been written; %s, and commit again", gap.first, gap.end,
                 upload->users ? "wait for the writes that are under way" : "send them");
    error_add_detail(err, "offset", (int64_t)gap.first);
    error_add_detail(err, "length", (int64_t)(gap.end - gap.first));
    return false;
}

struct open_upload *uploads_seal(struct uploads *uploads, const struct request *request,
                                 const char *id, struct value_array *array, struct error *err)
{
    struct open_upload *upload = lock_upload(uploads, request, id, err);

    if (!upload)
        return NULL;
    const bool complete = check_complete(upload, err);
    upload->sealed = complete;
    upload->users += complete;
    charge(upload, complete ? -1 : 0);
    *array = upload->array;
    pthread_mutex_unlock(&uploads->mutex);
    return complete ? upload : NULL;
}

void upload_unseal(struct open_upload *upload, bool committed)
{
    pthread_mutex_lock(&upload->uploads->mutex);
    upload->sealed = false;
    charge(upload, 1);
    upload->users--;
    if (committed)
        close_upload(upload);
    unlock_and_collect(upload);
}
