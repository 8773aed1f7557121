#include "kernels/cuda/runtime/peers.h"

#include <string.h>

#include "kernels/cuda/runtime/memory.h"
#include "kernels/cuda/runtime/stream.h"

enum { PROBE_BYTES = 4096 };

/* A little of one GPU's pool. */
struct probe {
    struct backend_stream *stream;
    void *data;
};

static bool probe_open(struct probe *probe, struct backend_device *device, struct error *err)
{
    probe->stream = cuda_stream_create(device, false, err);
    probe->data = probe->stream ? cuda_alloc(probe->stream, PROBE_BYTES, err) : NULL;
    return probe->data != NULL;
}

static void probe_close(const struct probe *probe)
{
    if (probe->data)
        cuda_free(probe->stream, probe->data, PROBE_BYTES);
    cuda_stream_destroy(probe->stream);
}

static bool copy_now(struct backend_stream *stream, struct copy_work work, struct error *err)
{
    return cuda_copy(stream, &work, err) && cuda_stream_sync(stream, err);
}

static bool probe_fill(const struct probe *probe, int value, struct error *err)
{
    char bytes[PROBE_BYTES];

    memset(bytes, value, sizeof bytes);
    return copy_now(probe->stream, copy_flat(probe->data, bytes, sizeof bytes), err);
}

static bool arrives(const struct probe *to, const struct probe *from, struct backend_stream *stream,
                    size_t rows, struct error *err)
{
    const size_t row_bytes = PROBE_BYTES / rows;
    const struct copy_work work = {to->data, from->data, row_bytes, rows, row_bytes, row_bytes};
    char bytes[PROBE_BYTES];

    return probe_fill(to, 0, err) && probe_fill(from, 1, err) && copy_now(stream, work, err) &&
           copy_now(to->stream, copy_flat(bytes, to->data, sizeof bytes), err) &&
           (!memchr(bytes, 0, sizeof bytes) ||
            error_set(err, ERROR_UNSUPPORTED, NULL, "the driver lost the bytes of a trial copy"));
}

/* Each direction, and each of the two kinds of copy. */
static bool copies_work(const struct probe *owner, const struct probe *reader, struct error *err)
{
    return arrives(reader, owner, reader->stream, 1, err) &&
           arrives(owner, reader, reader->stream, 2, err);
}

static bool set_access(const struct backend_device *owner, const struct backend_device *reader,
                       enum cudaMemAccessFlags flags)
{
    const struct cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, reader->ordinal}, flags};
    int possible = 0;
    const bool ok =
        cudaDeviceCanAccessPeer(&possible, reader->ordinal, owner->ordinal) == cudaSuccess &&
        possible && cudaMemPoolSetAccess(owner->pool, &access, 1) == cudaSuccess;

    cudaGetLastError();
    return ok;
}

/* Some drivers grant access and then drop the bytes, so only a trial tells. */
static bool choose_route(const struct probe *owner, const struct probe *reader, struct error *err)
{
    if (set_access(owner->stream->device, reader->stream->device,
                   cudaMemAccessFlagsProtReadWrite)) {
        if (copies_work(owner, reader, err))
            return true;
        set_access(owner->stream->device, reader->stream->device, cudaMemAccessFlagsProtNone);
    }
    reader->stream->device->distant_gpus |= cuda_device_bit(owner->stream->device);
    return copies_work(owner, reader, err);
}

bool cuda_share_memory(struct backend_device *owner, struct backend_device *reader,
                       struct error *err)
{
    struct probe owned = {0}, read = {0};
    const bool ok = probe_open(&owned, owner, err) && probe_open(&read, reader, err) &&
                    choose_route(&owned, &read, err);

    probe_close(&owned);
    probe_close(&read);
    if (!ok)
        error_prefix(err, "cuda:%d and cuda:%d cannot be in one pool: ", owner->ordinal,
                     reader->ordinal);
    return ok;
}
