#include "tests/shim/owners.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/util.h"

static const char *const kind_names[] = {
    [OWNED_MEMORY] = "memory", [OWNED_POOL] = "pool",       [OWNED_STREAM] = "stream",
    [OWNED_EVENT] = "event",   [OWNED_LIBRARY] = "library", [OWNED_KERNEL] = "kernel",
    [OWNED_GRAPH] = "graph",   [OWNED_PLAN] = "plan",       [OWNED_HANDLE] = "handle",
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
static atomic_bool granted[SHIM_MAX_GPUS][SHIM_MAX_GPUS];

/* Ranges that overlap are equal. */
static int compare(const void *first, const void *second)
{
    const struct owned *a = first, *b = second;

    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return (a->id > b->id && a->id - b->id >= b->size_bytes) -
           (b->id > a->id && b->id - a->id >= a->size_bytes);
}

/* Needs the mutex. */
static void forget(const struct owned *key)
{
    struct owned **found = tfind(key, &tree, compare);
    struct owned *owned = found ? *found : NULL;

    if (owned)
        tdelete(owned, &tree, compare);
    free(owned);
}

void owners_put(const struct owned *owned)
{
    struct owned *copy = malloc(sizeof *copy);

    if (!copy)
        abort();
    *copy = *owned;
    pthread_mutex_lock(&mutex);
    forget(copy);
    if (!tsearch(copy, &tree, compare))
        abort();
    pthread_mutex_unlock(&mutex); // NOLINT(clang-analyzer-unix.Malloc): the tree has it
}

void owners_add(const char *call, enum owned_kind kind, const void *object)
{
    owners_put(&(struct owned){kind, (uintptr_t)object, shim_current_gpu(call)});
}

/* Its GPU is -1 if there is no such thing. */
static struct owned find(enum owned_kind kind, uintptr_t id)
{
    struct owned owned = {kind, id, -1};

    pthread_mutex_lock(&mutex);
    struct owned **found = tfind(&owned, &tree, compare);
    if (found)
        owned = **found;
    pthread_mutex_unlock(&mutex);
    return owned;
}

struct owned owners_get(const char *call, enum owned_kind kind, uintptr_t id)
{
    const struct owned owned = find(kind, id);

    if (owned.gpu < 0)
        shim_fail(call, "the %s does not exist", kind_names[kind]);
    return owned;
}

static void check_gpu(const char *call, enum owned_kind kind, int owner, int user)
{
    if (owner != user)
        shim_fail(call, "the %s of GPU %d is used on GPU %d", kind_names[kind], owner, user);
}

void owners_check(const char *call, enum owned_kind kind, uintptr_t id)
{
    check_gpu(call, kind, owners_get(call, kind, id).gpu, shim_current_gpu(call));
}

void owners_remove(const char *call, enum owned_kind kind, uintptr_t id)
{
    owners_check(call, kind, id);
    pthread_mutex_lock(&mutex);
    forget(&(struct owned){kind, id});
    pthread_mutex_unlock(&mutex);
}

int owners_stream_gpu(const char *call, cudaStream_t stream)
{
    return !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread
               ? shim_current_gpu(call)
               : owners_get(call, OWNED_STREAM, (uintptr_t)stream).gpu;
}

void owners_check_stream(const char *call, cudaStream_t stream)
{
    check_gpu(call, OWNED_STREAM, owners_stream_gpu(call, stream), shim_current_gpu(call));
}

int owners_memory_gpu(uintptr_t address)
{
    return find(OWNED_MEMORY, address).gpu;
}

void owners_set_access(int owner, int reader, bool is_granted)
{
    granted[owner][reader] = is_granted;
}

bool owners_has_access(int owner, int reader)
{
    return owner == reader || granted[owner][reader];
}

void owners_check_address(const char *call, uintptr_t address, int gpu)
{
    const struct owned memory = find(OWNED_MEMORY, address);

    if (memory.gpu >= 0 && !(memory.is_pooled && owners_has_access(memory.gpu, gpu)))
        check_gpu(call, OWNED_MEMORY, memory.gpu, gpu);
}

void owners_check_resident(const char *call, const void *data, int gpu)
{
    check_gpu(call, OWNED_MEMORY, owners_get(call, OWNED_MEMORY, (uintptr_t)data).gpu, gpu);
}

void *mock_object_create(void)
{
    void *object = malloc(1);

    if (!object)
        abort();
    return object;
}

void mock_object_destroy(void *object)
{
    if (!shim.forwards)
        free(object);
}
