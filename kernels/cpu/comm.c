/* Communicators. Each collective runs on a thread of its own, which polling joins. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "core/base/util.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/mesh.h"

struct cpu_comm {
    struct mesh mesh;
    struct collective_work work;
    pthread_t thread;
    bool running, connected, failed;
    atomic_bool finished;
    struct error err;
};

static union scalar combine(enum reducer_kind reducer, enum dtype dtype, union scalar a,
                            union scalar b)
{
    const bool real = dtype_is(dtype, KIND_FLOAT);

    if (reducer == REDUCER_SUM)
        return real ? (union scalar){.re = a.re + b.re} : (union scalar){.u = a.u + b.u};
    if (reducer == REDUCER_PROD)
        return real ? (union scalar){.re = a.re * b.re} : (union scalar){.u = a.u * b.u};
    const bool less = real ? a.re < b.re : dtype_is(dtype, KIND_SIGNED) ? a.i < b.i : a.u < b.u;
    return less == (reducer == REDUCER_MIN) ? a : b;
}

/* `own` is the block when this rank is the sender too. */
static bool take_block(struct cpu_comm *comm, int sender, const char *own, char *out, bool combines)
{
    const struct collective_work *work = &comm->work;
    const size_t item = dtype_size(work->dtype), size_bytes = work->count * item;
    char piece[32 * KIB];

    for (size_t at = 0; at < size_bytes; at += sizeof piece) {
        const size_t length = MIN(sizeof piece, size_bytes - at);
        char *into = combines ? piece : out + at;

        if (own)
            memcpy(into, own + at, length);
        else if (!mesh_receive(&comm->mesh, sender, CHANNEL_COLLECTIVE, into, length, &comm->err))
            return false;
        for (size_t i = 0; combines && i < length; i += item)
            scalar_store(work->dtype, out + at + i,
                         combine(work->reducer, work->dtype, scalar_load(work->dtype, out + at + i),
                                 scalar_load(work->dtype, piece + i)));
    }
    return true;
}

/* Every rank walks the pairs in one order, so none waits for another that waits for it. */
static bool run_collective(struct cpu_comm *comm)
{
    const struct collective_work *work = &comm->work;
    const struct collective_pattern pattern = collective_pattern(work->kind);
    const size_t block_bytes = work->count * dtype_size(work->dtype);
    const int self = comm->mesh.rank;
    bool ok = true;

    for (int from = 0; ok && from < comm->mesh.world_size; from++)
        for (int to = 0; ok && to < comm->mesh.world_size; to++) {
            if ((pattern.from_root && from != work->root) || (pattern.to_root && to != work->root))
                continue;
            const char *block =
                from == self ? (const char *)work->in + (pattern.splits ? to : 0) * block_bytes
                             : NULL;
            if (to == self)
                ok = take_block(comm, from, block,
                                (char *)work->out + (pattern.gathers ? from : 0) * block_bytes,
                                pattern.reduces && from > 0);
            else if (block)
                ok = mesh_send(&comm->mesh, to, CHANNEL_COLLECTIVE, block, block_bytes, &comm->err);
        }
    return ok;
}

/* The first unfinished transfer in the global order is next at both its ends, so none is stuck. */
static bool run_transfers(struct cpu_comm *comm)
{
    bool ok = true;

    for (int i = 0; ok && i < comm->work.transfer_count; i++) {
        const struct comm_transfer *transfer = &comm->work.transfers[i];

        ok = transfer->receives ? mesh_receive(&comm->mesh, transfer->peer, CHANNEL_TRANSFER,
                                               transfer->data, transfer->size_bytes, &comm->err)
                                : mesh_send(&comm->mesh, transfer->peer, CHANNEL_TRANSFER,
                                            transfer->data, transfer->size_bytes, &comm->err);
    }
    return ok;
}

static void *work(void *context)
{
    struct cpu_comm *comm = context;

    if (!comm->connected)
        comm->failed = !mesh_connect(&comm->mesh, &comm->err);
    else
        comm->failed =
            !(comm->work.kind == COLLECTIVE_TRANSFERS ? run_transfers : run_collective)(comm);
    comm->connected = true;
    comm->finished = true;
    return NULL;
}

static bool begin(struct cpu_comm *comm, struct error *err)
{
    comm->finished = false;
    comm->running = pthread_create(&comm->thread, NULL, work, comm) == 0;
    return comm->running || error_no_memory(err);
}

bool cpu_comm_make_id(struct comm_id *id, struct error *err)
{
    return getrandom(id, sizeof *id, 0) == sizeof *id ||
           error_set(err, ERROR_INTERNAL, NULL, "the system gave no random bytes");
}

bool cpu_comm_create(const struct comm_request *request, struct backend_comm **comms,
                     struct error *err)
{
    for (int i = 0; i < request->local_count; i++) {
        struct cpu_comm *comm = calloc(1, sizeof *comm);

        comms[i] = (struct backend_comm *)comm;
        if (!comm)
            return error_no_memory(err);
        if (!mesh_open(&comm->mesh, &request->id, request->first_rank + i, request->world_size,
                       err) ||
            !begin(comm, err))
            return false;
    }
    return true;
}

bool cpu_comm_start(const struct collective_work *works, int count, struct error *err)
{
    for (int i = 0; i < count; i++) {
        struct cpu_comm *comm = (struct cpu_comm *)works[i].comm;

        comm->work = works[i];
        if (!begin(comm, err))
            return false;
    }
    return true;
}

static void join(struct cpu_comm *comm)
{
    if (comm->running)
        pthread_join(comm->thread, NULL);
    comm->running = false;
}

enum comm_state cpu_comm_poll(struct backend_comm *handle, struct error *err)
{
    struct cpu_comm *comm = (struct cpu_comm *)handle;

    if (!comm->finished)
        return COMM_BUSY;
    join(comm);
    if (comm->failed)
        *err = comm->err;
    return comm->failed ? COMM_FAILED : COMM_IDLE;
}

void cpu_comm_destroy(struct backend_comm **comms, int count)
{
    for (int i = 0; i < count && comms[i]; i++) {
        struct cpu_comm *comm = (struct cpu_comm *)comms[i];

        mesh_stop(&comm->mesh);
        join(comm);
        mesh_close(&comm->mesh);
        free(comm);
    }
}
