/* NCCL's non-blocking communicators, made of the CPU backend's, with or without a GPU: NCCL itself
 * refuses two ranks of a process on one. Data is staged in main memory, so ranks may also be in
 * other processes that have the shim. */
#include <nccl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cpu/cpu_backend.h"
#include "tests/shim/memory.h"
#include "tests/shim/owners.h"

/* A buffer of the caller's, and its copy in main memory. */
struct staged {
    struct staged *next;
    void *data;
    size_t size_bytes;
    bool is_result;
    _Alignas(16) char bytes[];
};

struct ncclComm {
    struct backend_comm *cpu;
    int gpu, rank, world_size;
    int64_t ready_us; /* it is in progress at least until then */
    bool has_worked, is_working, is_among_all;
    cudaStream_t stream;
    struct collective_work work;
    struct comm_transfer *transfers;
    struct staged *staged;
};

/* What the thread has asked for since ncclGroupStart. */
static _Thread_local struct {
    int count;
    ncclComm_t comms[SHIM_MAX_GPUS];
    uint32_t joining_gpus;
} group;

static _Thread_local char last_warning[sizeof((struct error *)NULL)->message];
static _Thread_local cudaStream_t busy_stream; /* of the communicator that it last polled */
static atomic_bool is_in_local_collective[SHIM_MAX_GPUS];

static ncclResult_t warn(ncclResult_t status, const char *text)
{
    snprintf(last_warning, sizeof last_warning, "%s", text);
    return status;
}

static void *must_have(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

STAND_IN(const char *, ncclGetLastError, ncclComm_t comm)
{
    (void)comm;
    return last_warning;
}

STAND_IN(ncclResult_t, ncclGetUniqueId, ncclUniqueId *id)
{
    struct error err;

    return cpu_backend.comm_make_id((struct comm_id *)id, &err)
               ? ncclSuccess
               : warn(ncclSystemError, err.message);
}

static int64_t after_start_up(void)
{
    return monotonic_us() + shim.nccl_start_ms * INT64_C(1000);
}

STAND_IN(ncclResult_t, ncclCommInitRankConfig, ncclComm_t *made, int world_size, ncclUniqueId id,
         int rank, ncclConfig_t *config)
{
    const int gpu = shim_current_gpu("ncclCommInitRankConfig");
    struct comm_request request = {.world_size = world_size, .first_rank = rank, .local_count = 1};
    struct error err;

    if (config->blocking)
        shim_fail("ncclCommInitRankConfig", "the shim has only non-blocking communicators");
    if (group.joining_gpus >> gpu & 1)
        return warn(ncclInvalidUsage, "Duplicate GPU detected");
    group.joining_gpus |= UINT32_C(1) << gpu;
    shim_trace("communicator", gpu);
    *made = must_have(malloc(sizeof **made));
    **made = (struct ncclComm){NULL, gpu, rank, world_size, after_start_up()};
    memcpy(&request.id, &id, sizeof id);
    return cpu_backend.comm_create(&request, &(*made)->cpu, &err)
               ? ncclInProgress
               : warn(ncclSystemError, err.message);
}

static void enter(const char *call, ncclComm_t comm, cudaStream_t stream, enum collective_kind kind)
{
    const int gpu = owners_stream_gpu(call, stream);
    const bool is_listed = group.count > 0 && group.comms[group.count - 1] == comm;

    if (gpu != comm->gpu)
        shim_fail(call, "the stream of GPU %d is used on GPU %d", gpu, comm->gpu);
    if (comm->is_working || monotonic_us() < comm->ready_us)
        shim_fail(call, "the communicator is still in progress");
    if (is_listed && (kind != COLLECTIVE_TRANSFERS || comm->work.kind != kind))
        shim_fail(call, "the shim takes one collective, or one list of transfers, in a group");
    if (is_listed)
        return;
    group.comms[group.count++] = comm;
    comm->stream = stream;
    comm->work = (struct collective_work){comm->cpu, kind};
}

static void *stage(const char *call, ncclComm_t comm, const void *data, size_t size_bytes,
                   bool is_result)
{
    struct staged *staged = must_have(malloc(sizeof *staged + size_bytes));

    if (owners_memory_gpu((uintptr_t)data) >= 0)
        owners_check_resident(call, data, comm->gpu);
    *staged = (struct staged){comm->staged, (void *)data, size_bytes, is_result};
    comm->staged = staged;
    if (!is_result)
        shim_copy_now(staged->bytes, data, size_bytes, comm->stream);
    return staged->bytes;
}

static enum dtype dtype_of(ncclDataType_t type)
{
    static const enum dtype dtypes[ncclNumTypes] = {
        [ncclInt8] = DTYPE_INT8,       [ncclInt32] = DTYPE_INT32,     [ncclInt64] = DTYPE_INT64,
        [ncclUint8] = DTYPE_UINT8,     [ncclUint32] = DTYPE_UINT32,   [ncclUint64] = DTYPE_UINT64,
        [ncclFloat32] = DTYPE_FLOAT32, [ncclFloat64] = DTYPE_FLOAT64,
    };

    return dtypes[type];
}

static ncclResult_t add_collective(const char *call, enum collective_kind kind, const void *in,
                                   void *out, size_t count, ncclDataType_t type,
                                   ncclRedOp_t operation, int root, ncclComm_t comm,
                                   cudaStream_t stream)
{
    static const enum reducer_kind reducers[ncclNumOps] = {[ncclSum] = REDUCER_SUM,
                                                           [ncclProd] = REDUCER_PROD,
                                                           [ncclMin] = REDUCER_MIN,
                                                           [ncclMax] = REDUCER_MAX};
    const struct collective_pattern pattern = collective_pattern(kind);
    const size_t block_bytes = count * dtype_size(dtype_of(type)),
                 all_bytes = block_bytes * (size_t)comm->world_size;

    enter(call, comm, stream, kind);
    comm->work = (struct collective_work){comm->cpu,      kind, reducers[operation],
                                          dtype_of(type), root, .count = count};
    if (!pattern.from_root || comm->rank == root)
        comm->work.in = stage(call, comm, in, pattern.splits ? all_bytes : block_bytes, false);
    if (!pattern.to_root || comm->rank == root)
        comm->work.out = stage(call, comm, out, pattern.gathers ? all_bytes : block_bytes, true);
    return ncclSuccess;
}

#define BUFFERS const void *in, void *out, size_t count, ncclDataType_t type
#define PLACE ncclComm_t comm, cudaStream_t stream
#define ADD(name, kind, operation, root)                                                           \
    add_collective(#name, COLLECTIVE_##kind, in, out, count, type, operation, root, comm, stream)

STAND_IN(ncclResult_t, ncclAllReduce, BUFFERS, ncclRedOp_t operation, PLACE)
{
    return ADD(ncclAllReduce, ALL_REDUCE, operation, 0);
}

STAND_IN(ncclResult_t, ncclReduce, BUFFERS, ncclRedOp_t operation, int root, PLACE)
{
    return ADD(ncclReduce, REDUCE, operation, root);
}

STAND_IN(ncclResult_t, ncclBroadcast, BUFFERS, int root, PLACE)
{
    return ADD(ncclBroadcast, BROADCAST, ncclSum, root);
}

STAND_IN(ncclResult_t, ncclReduceScatter, BUFFERS, ncclRedOp_t operation, PLACE)
{
    return ADD(ncclReduceScatter, REDUCE_SCATTER, operation, 0);
}

STAND_IN(ncclResult_t, ncclAllGather, BUFFERS, PLACE)
{
    return ADD(ncclAllGather, ALL_GATHER, ncclSum, 0);
}

STAND_IN(ncclResult_t, ncclGather, BUFFERS, int root, PLACE)
{
    return ADD(ncclGather, GATHER, ncclSum, root);
}

STAND_IN(ncclResult_t, ncclScatter, BUFFERS, int root, PLACE)
{
    return ADD(ncclScatter, SCATTER, ncclSum, root);
}

STAND_IN(ncclResult_t, ncclAlltoAll, BUFFERS, PLACE)
{
    return ADD(ncclAlltoAll, ALL_TO_ALL, ncclSum, 0);
}

static ncclResult_t add_transfer(const char *call, struct comm_transfer transfer, PLACE)
{
    enter(call, comm, stream, COLLECTIVE_TRANSFERS);
    transfer.data = stage(call, comm, transfer.data, transfer.size_bytes, transfer.receives);
    comm->work.transfers = comm->transfers = must_have(
        realloc(comm->transfers, (size_t)(comm->work.transfer_count + 1) * sizeof transfer));
    comm->transfers[comm->work.transfer_count++] = transfer;
    return ncclSuccess;
}

STAND_IN(ncclResult_t, ncclSend, const void *data, size_t count, ncclDataType_t type, int peer,
         PLACE)
{
    const struct comm_transfer transfer = {peer, false, (void *)data,
                                           count * dtype_size(dtype_of(type))};

    return add_transfer("ncclSend", transfer, comm, stream);
}

STAND_IN(ncclResult_t, ncclRecv, void *data, size_t count, ncclDataType_t type, int peer, PLACE)
{
    const struct comm_transfer transfer = {peer, true, data, count * dtype_size(dtype_of(type))};

    return add_transfer("ncclRecv", transfer, comm, stream);
}

STAND_IN(ncclResult_t, ncclGroupStart, void)
{
    group.count = 0;
    group.joining_gpus = 0;
    return ncclSuccess;
}

/* NCCL launches from threads of its own, so collectives that overlap have no fixed order. */
STAND_IN(ncclResult_t, ncclGroupEnd, void)
{
    struct error err;

    for (int i = 0; i < group.count; i++) {
        ncclComm_t comm = group.comms[i];

        comm->is_among_all = group.count == comm->world_size;
        if (comm->is_among_all && atomic_exchange(&is_in_local_collective[comm->gpu], true))
            shim_fail("ncclGroupEnd", "two collectives race for GPU %d", comm->gpu);
        if (!comm->has_worked)
            comm->ready_us = after_start_up();
        comm->has_worked = comm->is_working = true;
        shim_count_working(comm->gpu, 1);
        shim_trace("collective", comm->gpu);
        if (!cpu_backend.comm_start(&comm->work, 1, &err))
            return warn(ncclSystemError, err.message);
    }
    return group.count > 0 || group.joining_gpus ? ncclInProgress : ncclSuccess;
}

static void end_work(ncclComm_t comm, bool has_results)
{
    for (struct staged *staged; (staged = comm->staged); free(staged)) {
        if (has_results && staged->is_result)
            shim_copy_now(staged->data, staged->bytes, staged->size_bytes, comm->stream);
        comm->staged = staged->next;
    }
    if (comm->is_among_all)
        is_in_local_collective[comm->gpu] = false;
    shim_count_working(comm->gpu, -comm->is_working);
    comm->is_working = comm->is_among_all = false;
}

STAND_IN(ncclResult_t, ncclCommGetAsyncError, ncclComm_t comm, ncclResult_t *state)
{
    struct error err;
    const bool has_started = monotonic_us() >= comm->ready_us;
    const enum comm_state polled = has_started ? cpu_backend.comm_poll(comm->cpu, &err) : COMM_BUSY;

    busy_stream = has_started && comm->is_working && polled == COMM_BUSY ? comm->stream : NULL;
    if (polled == COMM_IDLE)
        end_work(comm, true);
    *state = polled == COMM_IDLE || busy_stream ? ncclSuccess
             : polled == COMM_BUSY              ? ncclInProgress
                                                : warn(ncclRemoteError, err.message);
    return ncclSuccess;
}

/* Once NCCL has launched its kernel, only the stream says that the work goes on. */
STAND_IN(cudaError_t, cudaStreamQuery, cudaStream_t stream)
{
    owners_check_stream("cudaStreamQuery", stream);
    return busy_stream && stream == busy_stream ? cudaErrorNotReady
                                                : FORWARD(cudaStreamQuery, stream);
}

STAND_IN(ncclResult_t, ncclCommAbort, ncclComm_t comm)
{
    cpu_backend.comm_destroy(&comm->cpu, 1);
    end_work(comm, false);
    free(comm->transfers);
    free(comm);
    return ncclSuccess;
}
