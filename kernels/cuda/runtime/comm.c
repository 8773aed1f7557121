#include "kernels/cuda/runtime/comm.h"

#include <assert.h>
#include <nccl.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cuda/runtime/disposal.h"
#include "kernels/cuda/runtime/peer_wait.h"
#include "kernels/cuda/runtime/stream.h"

static_assert(sizeof(ncclUniqueId) == sizeof(struct comm_id), "an id is NCCL's");

/* With a stream of its own, so that waiting for a remote rank delays no other call. */
struct backend_comm {
    struct backend_stream *stream;
    ncclComm_t handle;
    bool is_working; /* and so holds disposals back */
    struct peer_wait wait;
};

/* By default NCCL opens a diagnostics port that nobody asked this server for. */
__attribute__((constructor)) static void set_defaults(void)
{
    setenv("NCCL_RAS_ENABLE", "0", 0);
}

static bool goes_on(ncclResult_t status)
{
    return status == ncclSuccess || status == ncclInProgress;
}

/* The status names only a kind of failure. The cause is in the process's latest warning. */
static bool check(ncclResult_t status, const char *action, struct error *err)
{
    if (goes_on(status))
        return true;
    if (!cuda_check_alive(action, err))
        return false;
    const char *cause = ncclGetLastError(NULL);
    return error_set(err, ERROR_COLLECTIVE_FAILED, NULL, "NCCL cannot %s: %s%s%.300s", action,
                     ncclGetErrorString(status), *cause ? "; its last warning: " : "", cause);
}

/* Ends the group that was begun, and reports the first failure. */
static bool end_group(ncclResult_t status, const char *action, struct error *err)
{
    const ncclResult_t ended = ncclGroupEnd();

    return check(status, action, err) && check(ended, action, err);
}

bool cuda_comm_make_id(struct comm_id *id, struct error *err)
{
    ncclUniqueId made = {0};

    if (!cuda_check(cuda_device_select_any(), "select the GPU", err) ||
        !check(ncclGetUniqueId(&made), "make an id", err))
        return false;
    memcpy(id, &made, sizeof made);
    return true;
}

bool cuda_comm_create(const struct comm_request *request, struct backend_comm **comms,
                      struct error *err)
{
    ncclUniqueId id;

    memcpy(&id, &request->id, sizeof id);
    for (int i = 0; i < request->local_count; i++) {
        comms[i] = calloc(1, sizeof *comms[i]);
        if (!comms[i])
            return error_no_memory(err);
        comms[i]->stream = cuda_stream_create(request->devices[i], false, err);
        if (!comms[i]->stream)
            return false;
    }
    ncclResult_t status = ncclGroupStart();
    for (int i = 0; goes_on(status) && i < request->local_count; i++) {
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;

        config.blocking = 0; /* the only mode in which a communicator can be aborted safely */
        status = cuda_device_select(request->devices[i]) == cudaSuccess
                     ? ncclCommInitRankConfig(&comms[i]->handle, request->world_size, id,
                                              request->first_rank + i, &config)
                     : ncclUnhandledCudaError;
    }
    return end_group(status, "join the group", err);
}

/* NCCL does not say. Each channel takes about 9 MiB for each of its connections, of which a ring
 * and a tree make about two. The GPUs of one machine may get 32 channels, and a network gets a few.
 */
size_t cuda_comm_held_bytes(int local_count)
{
    const size_t channels = local_count > 1 ? 32 : 4;

    return channels * 2 * 9 * MIB;
}

static void set_working(struct backend_comm *comm, bool is_working)
{
    if (!is_working)
        peer_wait_end(&comm->wait);
    if (comm->is_working != is_working)
        (is_working ? disposal_hold : disposal_release)();
    comm->is_working = is_working;
}

static ncclDataType_t type_of(enum dtype dtype)
{
    static const ncclDataType_t types[DTYPE_COUNT] = {
        [DTYPE_INT8] = ncclInt8,       [DTYPE_INT32] = ncclInt32,     [DTYPE_INT64] = ncclInt64,
        [DTYPE_UINT8] = ncclUint8,     [DTYPE_UINT32] = ncclUint32,   [DTYPE_UINT64] = ncclUint64,
        [DTYPE_FLOAT32] = ncclFloat32, [DTYPE_FLOAT64] = ncclFloat64,
    };

    return types[dtype];
}

static ncclResult_t start_transfers(const struct collective_work *work)
{
    ncclComm_t comm = work->comm->handle;
    cudaStream_t stream = work->comm->stream->handle;
    ncclResult_t status = ncclSuccess;

    for (int i = 0; goes_on(status) && i < work->transfer_count; i++) {
        const struct comm_transfer *transfer = &work->transfers[i];

        status = transfer->receives ? ncclRecv(transfer->data, transfer->size_bytes, ncclUint8,
                                               transfer->peer, comm, stream)
                                    : ncclSend(transfer->data, transfer->size_bytes, ncclUint8,
                                               transfer->peer, comm, stream);
    }
    return status;
}

static ncclResult_t start_work(const struct collective_work *work)
{
    static const ncclRedOp_t operations[] = {[REDUCER_SUM] = ncclSum,
                                             [REDUCER_PROD] = ncclProd,
                                             [REDUCER_MIN] = ncclMin,
                                             [REDUCER_MAX] = ncclMax};
    const ncclRedOp_t operation = operations[work->reducer];
    const ncclDataType_t type = type_of(work->dtype);
    ncclComm_t comm = work->comm->handle;
    cudaStream_t stream = work->comm->stream->handle;

    switch (work->kind) {
    case COLLECTIVE_ALL_REDUCE:
        return ncclAllReduce(work->in, work->out, work->count, type, operation, comm, stream);
    case COLLECTIVE_REDUCE:
        return ncclReduce(work->in, work->out, work->count, type, operation, work->root, comm,
                          stream);
    case COLLECTIVE_BROADCAST:
        return ncclBroadcast(work->in, work->out, work->count, type, work->root, comm, stream);
    case COLLECTIVE_REDUCE_SCATTER:
        return ncclReduceScatter(work->in, work->out, work->count, type, operation, comm, stream);
    case COLLECTIVE_ALL_GATHER:
        return ncclAllGather(work->in, work->out, work->count, type, comm, stream);
    case COLLECTIVE_GATHER:
        return ncclGather(work->in, work->out, work->count, type, work->root, comm, stream);
    case COLLECTIVE_SCATTER:
        return ncclScatter(work->in, work->out, work->count, type, work->root, comm, stream);
    case COLLECTIVE_ALL_TO_ALL:
        return ncclAlltoAll(work->in, work->out, work->count, type, comm, stream);
    case COLLECTIVE_TRANSFERS:
        break;
    }
    return start_transfers(work);
}

bool cuda_comm_start(const struct collective_work *works, int count, struct error *err)
{
    for (int i = 0; i < count; i++)
        set_working(works[i].comm, true);
    if (!cuda_device_enter(works->comm->stream->device, err))
        return false;
    ncclResult_t status = ncclGroupStart();
    for (int i = 0; goes_on(status) && i < count; i++)
        status = start_work(&works[i]);
    return end_group(status, "start a transfer", err);
}

/* Until NCCL is out of ncclInProgress, the work may not even be on the stream. */
enum comm_state cuda_comm_poll(struct backend_comm *comm, struct error *err)
{
    ncclResult_t state = ncclSuccess;

    if (!cuda_device_enter(comm->stream->device, err) ||
        !check(ncclCommGetAsyncError(comm->handle, &state), "report its state", err) ||
        !check(state, "reach the other ranks", err))
        return COMM_FAILED;
    if (state == ncclInProgress)
        return COMM_BUSY;
    const cudaError_t status = cudaStreamQuery(comm->stream->handle);
    if (status == cudaErrorNotReady) {
        peer_wait_begin(&comm->wait, comm->stream->device->ordinal);
        return COMM_BUSY;
    }
    if (!cuda_check(status, "finish a transfer", err))
        return COMM_FAILED;
    /* A kernel also ends when its peer is lost, so the state counts only once it has ended. */
    ncclCommGetAsyncError(comm->handle, &state);
    if (!check(state, "reach the other ranks", err))
        return COMM_FAILED;
    set_working(comm, false);
    return COMM_IDLE;
}

/* Always an abort: an orderly end would wait for ranks that may be gone. */
void cuda_comm_destroy(struct backend_comm **comms, int count)
{
    struct error ignored;

    ncclGroupStart();
    for (int i = 0; i < count && comms[i]; i++)
        if (comms[i]->handle && cuda_device_select(comms[i]->stream->device) == cudaSuccess)
            ncclCommAbort(comms[i]->handle);
    ncclGroupEnd();
    for (int i = 0; i < count && comms[i]; i++) {
        if (comms[i]->stream)
            cuda_stream_sync(comms[i]->stream, &ignored);
        cuda_stream_destroy(comms[i]->stream);
        set_working(comms[i], false);
        free(comms[i]);
    }
}
