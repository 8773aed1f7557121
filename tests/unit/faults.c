#include "tests/unit/faults.h"

#include <stdalign.h>

#include "core/base/arena.h"
#include "core/base/util.h"
#include "kernels/cpu/cpu_backend.h"

static _Thread_local struct {
    int countdown; /* 0 when disarmed */
    bool happened;
    const struct arena *promised_to; /* by arena_reserve */
    size_t promised_bytes;
} fault;

void fault_arm(int position)
{
    fault.countdown = position + 1;
    fault.happened = false;
    fault.promised_bytes = 0;
}

bool fault_disarm(void)
{
    fault.countdown = 0;
    return fault.happened;
}

static bool strikes(void)
{
    const bool now = fault.countdown > 0 && --fault.countdown == 0;

    fault.happened |= now;
    return now;
}

/* The linker sends calls of `name` to wrap_name, and real_name is the original. */
#define WRAP(type, name, ...)                                                                      \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                        \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                        \
    type wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    return strikes() ? NULL : real_malloc(size);
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return strikes() ? NULL : real_calloc(count, size);
}

WRAP(void *, realloc, void *old, size_t size)
{
    return strikes() ? NULL : real_realloc(old, size);
}

WRAP(bool, arena_reserve, struct arena *arena, size_t size_bytes)
{
    if (strikes())
        arena->exhausted = true;
    if (arena->exhausted || !real_arena_reserve(arena, size_bytes))
        return false;
    fault.promised_to = arena;
    fault.promised_bytes = size_bytes;
    return true;
}

/* Most of these never reach malloc, but any of them could. */
WRAP(void *, arena_alloc, struct arena *arena, size_t size_bytes)
{
    const size_t padded = align_up(size_bytes, alignof(max_align_t));

    if (arena == fault.promised_to && padded <= fault.promised_bytes) {
        fault.promised_bytes -= padded;
    } else if (strikes()) {
        arena->exhausted = true;
        return NULL;
    }
    return real_arena_alloc(arena, size_bytes);
}

static bool passes(struct error *err)
{
    return !strikes() || error_set(err, ERROR_INTERNAL, NULL, "an injected fault");
}

/* clang-format off */
/* Return type, name, and the types of the arguments before `err`. */
#define CALLS_OF_ONE(X)                                                                            \
    X(struct backend_event *, event_create, struct backend_device *)                               \
    X(bool, comm_make_id, struct comm_id *)
#define CALLS_OF_TWO(X)                                                                            \
    X(void *, alloc, struct backend_stream *, size_t)                                              \
    X(void *, pinned_alloc, struct backend_device *, size_t)                                       \
    X(bool, copy, struct backend_stream *, const struct copy_work *)                                \
    X(bool, stream_wait, struct backend_stream *, struct backend_event *)                          \
    X(bool, event_record, struct backend_event *, struct backend_stream *)

#define X(kind, work)                                                                               \
    static bool faulty_##kind(struct launch *launch, const void *arguments, struct error *err)     \
    {                                                                                              \
        return passes(err) && cpu_backend.kernels[KERNEL_##kind](launch, arguments, err);          \
    }
KERNEL_KINDS(X)
#undef X

#define X(type, name, first)                                                                       \
    static type faulty_##name(first a, struct error *err)                                          \
    {                                                                                              \
        return passes(err) ? cpu_backend.name(a, err) : 0;                                         \
    }
CALLS_OF_ONE(X)
#undef X

#define X(type, name, first, second)                                                               \
    static type faulty_##name(first a, second b, struct error *err)                                \
    {                                                                                              \
        return passes(err) ? cpu_backend.name(a, b, err) : 0;                                      \
    }
CALLS_OF_TWO(X)
#undef X
/* clang-format on */

/* A wait that fails has still waited, as on a GPU. */
static bool faulty_stream_sync(struct backend_stream *stream, struct error *err)
{
    return cpu_backend.stream_sync(stream, err) && passes(err);
}

static bool faulty_event_sync(struct backend_event *event, struct error *err)
{
    return cpu_backend.event_sync(event, err) && passes(err);
}

static bool faulty_spread_fft(const struct spread_fft_work *work, struct error *err)
{
    return cpu_backend.spread_fft(work, err) && passes(err);
}

/* Plans are left out: making one allocates, and so it fails already. */
const struct backend *faulty_backend(void)
{
    static struct backend backend;

    backend = cpu_backend;
#define X(type, name, ...) backend.name = faulty_##name;
    CALLS_OF_ONE(X)
    CALLS_OF_TWO(X)
#undef X
#define X(kind, work) backend.kernels[KERNEL_##kind] = faulty_##kind;
    KERNEL_KINDS(X)
#undef X
    backend.stream_sync = faulty_stream_sync;
    backend.event_sync = faulty_event_sync;
    backend.spread_fft = faulty_spread_fft;
    return &backend;
}
