/* A backend is one table of functions. Any thread may call any of them, except that kernels are
 * enqueued only by the holder of the lane's lease. Backends never allocate scratch memory. */
#pragma once

#include "core/device/collective.h"
#include "core/device/work.h"

struct backend_device;
struct backend_stream;
struct backend_event;
struct backend_fft;
struct backend_spread_fft;
struct backend_recording;

enum { DEVICE_MAX_ATTRIBUTES = 40, DEVICE_UUID_BYTES = 16 };

/* A device computes on two streams. That of the short lane has the highest priority, so that a
 * short call runs beside a long one. */
enum lane_id { LANE_LONG, LANE_SHORT, LANE_COUNT };

struct device_facts {
    char name[256];
    unsigned char uuid[DEVICE_UUID_BYTES]; /* the same in every process that can map its memory */
    size_t free_bytes;   /* what arrays may use, after headroom for the libraries */
    bool is_main_memory; /* the device has none of its own */
    bool has_clusters;   /* several blocks of threads can hold one transform between them */
    /* Rough rates, which only decide on lanes and pauses. The link is to main memory. */
    double bytes_per_us, link_bytes_per_us, flops_per_us;
    int attribute_count;
    struct {
        const char *name;
        int64_t value;
    } attributes[DEVICE_MAX_ATTRIBUTES];
};

/* A kernel function is called once to prepare, with no stream and no lease: it starts to compile,
 * and sets scratch_bytes. Only the alignment of its pointers is meaningful then. Once the launch is
 * ready, it is called for each run, with the same shapes and a copy of that launch, and only
 * enqueues. */
struct launch {
    struct backend_device *device;
    enum lane_id lane;
    bool borrows_kernel;  /* from the launch that was prepared */
    bool is_unrecordable; /* preparing sets it if the launch may wait for the device */
    struct backend_stream *stream;
    void *scratch;
    size_t scratch_bytes;
    void *kernel; /* the backend's own, until launch_release */
};

enum launch_state { LAUNCH_PENDING, LAUNCH_READY, LAUNCH_FAILED };

typedef bool kernel_entry_point(struct launch *launch, const void *work, struct error *err);

/* A backend lists its kernels as X(KIND, function). With KERNEL_THUNK that defines a
 * kernel_entry_point for each, which checks its type, and with KERNEL_ENTRY it fills the table. */
#define KERNEL_THUNK(kind, function)                                                               \
    static bool run_##kind(struct launch *launch, const void *work, struct error *err)             \
    {                                                                                              \
        return function(launch, (const KERNEL_##kind##_WORK *)work, err);                          \
    }
#define KERNEL_ENTRY(kind, function) [KERNEL_##kind] = run_##kind,

/* `rows` runs of `row_bytes`, between any mix of device, pinned and ordinary memory. */
struct copy_work {
    void *to;
    const void *from;
    size_t row_bytes, rows;
    size_t to_pitch_bytes, from_pitch_bytes;
};

/* CUDA packs smaller allocations into blocks of this size, and a handle exposes the whole block. */
#define EXPORT_GRAIN_BYTES ((size_t)2 << 20)
enum { EXPORT_HANDLE_BYTES = 64 };

/* Device memory that another process can map, given the handle. */
struct exported_memory {
    void *data;
    size_t size_bytes;
    unsigned char handle[EXPORT_HANDLE_BYTES];
};

/* Enqueues launches and copies on the stream. */
typedef bool stream_filler(void *context, struct backend_stream *stream, struct error *err);

struct fft_cost {
    size_t held_bytes; /* tables that the plan keeps; an estimate where the library hides them */
    size_t scratch_bytes;
};

struct backend {
    const char *name;

    /* Returns 0, with the reason in err, when there is no device. */
    int (*device_count)(struct error *err);
    /* Optional. False, with the reason, for a device that the backend's kernels cannot run on. */
    bool (*device_is_usable)(int ordinal, struct error *err);
    struct backend_device *(*open)(int ordinal, struct device_facts *facts, struct error *err);
    void (*close)(struct backend_device *device);
    /* Optional. Lets the streams of `reader` copy to and from the memory of `owner`, directly where
     * the hardware allows. */
    bool (*share_memory)(struct backend_device *owner, struct backend_device *reader,
                         struct error *err);

    /* Device memory is ordered by the stream, aligned to 256 bytes and not cleared. */
    void *(*alloc)(struct backend_stream *stream, size_t size_bytes, struct error *err);
    void (*free)(struct backend_stream *stream, void *data, size_t size_bytes);
    void *(*pinned_alloc)(struct backend_device *device, size_t size_bytes, struct error *err);
    void (*pinned_free)(void *data);
    bool (*copy)(struct backend_stream *stream, const struct copy_work *work, struct error *err);
    /* The size is a multiple of EXPORT_GRAIN_BYTES, and the memory holds zeroes on return. Either
     * may wait for the whole device. */
    struct exported_memory *(*export_alloc)(struct backend_stream *stream, size_t size_bytes,
                                            struct error *err);
    void (*export_free)(struct exported_memory *memory);

    struct backend_stream *(*stream_create)(struct backend_device *device, bool is_urgent,
                                            struct error *err);
    void (*stream_destroy)(struct backend_stream *stream);
    bool (*stream_sync)(struct backend_stream *stream, struct error *err);
    /* Makes later work on the stream wait for the event's latest record. */
    bool (*stream_wait)(struct backend_stream *stream, struct backend_event *event,
                        struct error *err);
    struct backend_event *(*event_create)(struct backend_device *device, struct error *err);
    void (*event_destroy)(struct backend_event *event);
    bool (*event_record)(struct backend_event *event, struct backend_stream *stream,
                         struct error *err);
    bool (*event_sync)(struct backend_event *event, struct error *err);

    /* Waits for a prepared launch's kernel, until the monotonic clock reaches `until_us`. Optional:
     * without it, a launch is ready as soon as it is prepared. */
    enum launch_state (*launch_await)(struct launch *launch, int64_t until_us, struct error *err);
    void (*launch_release)(struct launch *launch);
    kernel_entry_point *kernels[KERNEL_COUNT]; /* one that is missing is `unsupported` */

    /* Optional. `record` notes what `fill` enqueues, without doing it, so that `replay` can enqueue
     * it all at once. It may return NULL for any reason. The caller holds the lane's lease. */
    struct backend_recording *(*record)(struct backend_device *device, stream_filler *fill,
                                        void *context);
    bool (*replay)(struct backend_stream *stream, struct backend_recording *recording,
                   struct error *err);
    void (*recording_destroy)(struct backend_recording *recording);

    struct backend_fft *(*fft_create)(struct backend_device *device,
                                      const struct fft_layout *layout, struct fft_cost *cost,
                                      struct error *err);
    void (*fft_destroy)(struct backend_fft *plan);

    /* One complex transform over several devices. The cost is that on each. It may be refused as
     * unsupported. spread_fft needs no lease, and returns when the result is complete. */
    struct backend_spread_fft *(*spread_fft_create)(struct backend_device *const *devices,
                                                    int device_count,
                                                    const struct fft_layout *layout,
                                                    struct fft_cost *cost, struct error *err);
    void (*spread_fft_destroy)(struct backend_spread_fft *plan);
    bool (*spread_fft)(const struct spread_fft_work *work, struct error *err);

    /* Communicators, one for each local rank. Nothing here waits for another rank: create and start
     * only begin the work, and a communicator must be polled until it is idle before it is given
     * more. One thread at a time may use those of one comm_create. */
    bool (*comm_make_id)(struct comm_id *id, struct error *err);
    bool (*comm_create)(const struct comm_request *request, struct backend_comm **comms,
                        struct error *err);
    /* Optional. An estimate of the device memory that each keeps, if it has any peer. */
    size_t (*comm_held_bytes)(int local_count);
    bool (*comm_start)(const struct collective_work *works, int count, struct error *err);
    enum comm_state (*comm_poll)(struct backend_comm *comm, struct error *err);
    /* Abandons any work, whose memory is free again on return. Entries may be NULL. */
    void (*comm_destroy)(struct backend_comm **comms, int count);
};

static inline bool launch_is_preparing(const struct launch *launch)
{
    return !launch->stream;
}

static inline struct copy_work copy_flat(void *to, const void *from, size_t size_bytes)
{
    return (struct copy_work){to, from, size_bytes, 1, size_bytes, size_bytes};
}
