/* Which GPU each object and allocation belongs to. Any thread may call. `call` names the function
 * that is blamed for a failure. */
#pragma once

#include "tests/shim/shim.h"

enum owned_kind {
    OWNED_MEMORY,
    OWNED_POOL,
    OWNED_STREAM,
    OWNED_EVENT,
    OWNED_LIBRARY,
    OWNED_KERNEL,
    OWNED_GRAPH,
    OWNED_PLAN,
    OWNED_HANDLE,
};

struct owned {
    enum owned_kind kind;
    uintptr_t id; /* of memory, its first address */
    int gpu;
    size_t size_bytes; /* of memory */
    bool is_pooled;    /* likewise */
    int member_count;  /* of a multi-GPU plan */
    int members[SHIM_MAX_GPUS];
};

/* Replaces any that has the id. */
void owners_put(const struct owned *owned);
/* An object of the thread's GPU. */
void owners_add(const char *call, enum owned_kind kind, const void *object);
/* The object must exist. */
struct owned owners_get(const char *call, enum owned_kind kind, uintptr_t id);
/* The object must belong to the thread's GPU. */
void owners_check(const char *call, enum owned_kind kind, uintptr_t id);
/* As owners_check, and forgets it. This precedes the real call, after which ids are reused. */
void owners_remove(const char *call, enum owned_kind kind, uintptr_t id);

/* The thread's own for the default streams. */
int owners_stream_gpu(const char *call, cudaStream_t stream);
void owners_check_stream(const char *call, cudaStream_t stream);

/* -1 for main memory. */
int owners_memory_gpu(uintptr_t address);
void owners_set_access(int owner, int reader, bool is_granted);
bool owners_has_access(int owner, int reader);
/* The GPU must be able to address it. */
void owners_check_address(const char *call, uintptr_t address, int gpu);
/* It must be that very GPU's memory. */
void owners_check_resident(const char *call, const void *data, int gpu);

/* These stand for a library's objects where there is no GPU. */
void *mock_object_create(void);
void mock_object_destroy(void *object);
