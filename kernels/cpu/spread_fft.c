/* One transform over several logical devices: gathered in scratch memory, and shared out again. */
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/kernels.h"

struct cpu_spread {
    struct backend_fft *whole;
    int device_count;
    int64_t length;
    size_t row_bytes; /* of one step along the first axis */
};

struct backend_spread_fft *cpu_spread_fft_create(struct backend_device *const *devices,
                                                 int device_count, const struct fft_layout *layout,
                                                 struct fft_cost *cost, struct error *err)
{
    struct cpu_spread *plan = malloc(sizeof *plan);

    if (!plan) {
        error_no_memory(err);
        return NULL;
    }
    *plan = (struct cpu_spread){cpu_fft_create(devices[0], layout, cost, err), device_count,
                                layout->lengths[0],
                                dtype_size(layout->is_double ? DTYPE_COMPLEX128 : DTYPE_COMPLEX64)};
    if (!plan->whole) {
        free(plan);
        return NULL;
    }
    for (int i = 1; i < layout->rank; i++)
        plan->row_bytes *= (size_t)layout->lengths[i];
    cost->scratch_bytes = (size_t)plan->length * plan->row_bytes;
    return (struct backend_spread_fft *)plan;
}

void cpu_spread_fft_destroy(struct backend_spread_fft *handle)
{
    cpu_fft_destroy(((struct cpu_spread *)handle)->whole);
    free(handle);
}

static size_t start_bytes(const struct cpu_spread *plan, int index)
{
    return (size_t)share_start(plan->length, plan->device_count, index) * plan->row_bytes;
}

bool cpu_spread_fft(const struct spread_fft_work *work, struct error *err)
{
    const struct cpu_spread *plan = (const struct cpu_spread *)work->plan;
    char *in = work->scratch[0], *out = work->scratch[1];

    for (int i = 0; i < plan->device_count; i++)
        memcpy(in + start_bytes(plan, i), work->in[i],
               start_bytes(plan, i + 1) - start_bytes(plan, i));
    if (!cpu_fft_now(&(struct fft_work){plan->whole, work->inverse, in, out}, err))
        return false;
    for (int i = 0; i < plan->device_count; i++)
        memcpy(work->out[i], out + start_bytes(plan, i),
               start_bytes(plan, i + 1) - start_bytes(plan, i));
    return true;
}
