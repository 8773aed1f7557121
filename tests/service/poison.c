/* Linked into a test build of the server. A map whose result has shape (13, 13, 13) wrecks the
 * device: on a GPU by a real write to an address that does not exist, which CUDA never forgives. */
#include <string.h>

#include "core/device/pool.h"

static const struct backend *real;
static atomic_bool wrecked; /* the CPU backend's stand-in for a sticky error */

static bool map(struct launch *launch, const void *arguments, struct error *err)
{
    const struct map_work *work = arguments;
    struct map_work wild = *work;

    if (launch_is_preparing(launch) ||
        !shape_equal(&work->out.shape, &(struct shape){3, {13, 13, 13}}))
        return real->kernels[KERNEL_MAP](launch, work, err);
    wrecked = strcmp(real->name, "cuda") != 0;
    wild.out.data = (char *)work->out.data + (INT64_C(1) << 44);
    return wrecked || real->kernels[KERNEL_MAP](launch, &wild, err);
}

static bool stream_sync(struct backend_stream *stream, struct error *err)
{
    return real->stream_sync(stream, err) &&
           (!wrecked || error_set(err, ERROR_DEVICE_LOST, NULL, "the device was poisoned"));
}

struct pool *real_pool_open(const struct pool_options *options,
                            struct error *err) __asm__("__real_pool_open");
struct pool *poisonable_pool_open(const struct pool_options *options,
                                  struct error *err) __asm__("__wrap_pool_open");

struct pool *poisonable_pool_open(const struct pool_options *options, struct error *err)
{
    static struct backend poisonable;
    struct pool_options changed = *options;

    real = options->backend;
    poisonable = *real;
    poisonable.kernels[KERNEL_MAP] = map;
    poisonable.stream_sync = stream_sync;
    changed.backend = &poisonable;
    return real_pool_open(&changed, err);
}
