/* Transforms through FFTW. Its planner serves one thread at a time, but a plan serves many. */
#include <fftw3.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/util.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/memory.h"
#include "kernels/cpu/stream.h"

/* FFTW's tables grow with the transform, and it aborts when it cannot allocate them. A larger
 * transform is therefore planned when it first runs, by when its arrays are known to fit. */
#define MAX_EAGER_BYTES (16 * MIB)

struct cpu_fft {
    struct fft_layout layout;
    fftw_iodim64 dims[FFT_MAX_RANK], batch;
    size_t complex_bytes;     /* of the complex side */
    _Atomic(void *) plans[2]; /* forward, inverse: an fftw_plan or fftwf_plan, or NULL so far */
};

static pthread_mutex_t planner_mutex = PTHREAD_MUTEX_INITIALIZER;

static size_t complex_size(const struct fft_layout *layout)
{
    return layout->is_double ? sizeof(fftw_complex) : sizeof(fftwf_complex);
}

static void describe(struct cpu_fft *fft)
{
    const struct fft_layout *layout = &fft->layout;
    int64_t in_stride = layout->interleaved ? layout->batch : 1, out_stride = in_stride;

    for (int i = layout->rank - 1; i >= 0; i--) {
        const int64_t length = layout->lengths[i];
        const int64_t kept = i == layout->rank - 1 ? length / 2 + 1 : length;

        fft->dims[i] = (fftw_iodim64){length, in_stride, out_stride};
        in_stride *= layout->type == FFT_TO_REAL ? kept : length;
        out_stride *= layout->type == FFT_FROM_REAL ? kept : length;
    }
    fft->batch = layout->interleaved ? (fftw_iodim64){layout->batch, 1, 1}
                                     : (fftw_iodim64){layout->batch, in_stride, out_stride};
    fft->complex_bytes = (size_t)(layout->type == FFT_TO_REAL ? in_stride : out_stride) *
                         (size_t)(layout->interleaved ? 1 : layout->batch) * complex_size(layout);
}

static void *make_plan(const struct cpu_fft *fft, int sign)
{
    /* Estimating reads only the arrays' alignment, and whether they are the same. */
    static alignas(64) char stand_ins[2][64];
    void *in = stand_ins[0], *out = stand_ins[1];
    const fftw_iodim64 *dims = fft->dims, *batch = &fft->batch;
    const int rank = fft->layout.rank;

    switch (fft->layout.type) {
    case FFT_FROM_REAL:
        if (fft->layout.is_double)
            return fftw_plan_guru64_dft_r2c(rank, dims, 1, batch, in, out, FFTW_ESTIMATE);
        return fftwf_plan_guru64_dft_r2c(rank, dims, 1, batch, in, out, FFTW_ESTIMATE);
    case FFT_TO_REAL:
        if (fft->layout.is_double)
            return fftw_plan_guru64_dft_c2r(rank, dims, 1, batch, in, out, FFTW_ESTIMATE);
        return fftwf_plan_guru64_dft_c2r(rank, dims, 1, batch, in, out, FFTW_ESTIMATE);
    case FFT_COMPLEX:
        break;
    }
    if (fft->layout.is_double)
        return fftw_plan_guru64_dft(rank, dims, 1, batch, in, out, sign, FFTW_ESTIMATE);
    return fftwf_plan_guru64_dft(rank, dims, 1, batch, in, out, sign, FFTW_ESTIMATE);
}

static void *find_plan(struct cpu_fft *fft, bool inverse, struct error *err)
{
    /* A real transform has only the direction that its type implies. */
    _Atomic(void *) *plan = &fft->plans[inverse && fft->layout.type == FFT_COMPLEX];

    if (!*plan) {
        pthread_mutex_lock(&planner_mutex);
        if (!*plan)
            *plan = make_plan(fft, inverse ? FFTW_BACKWARD : FFTW_FORWARD);
        pthread_mutex_unlock(&planner_mutex);
    }
    if (!*plan)
        error_record(err, ERROR_INTERNAL, NULL, "FFTW has no plan for this transform");
    return *plan;
}

struct backend_fft *cpu_fft_create(struct backend_device *device, const struct fft_layout *layout,
                                   struct fft_cost *cost, struct error *err)
{
    struct cpu_fft *fft = calloc(1, sizeof *fft);
    struct backend_fft *handle = (struct backend_fft *)fft;

    (void)device;
    if (!fft) {
        error_no_memory(err);
        return NULL;
    }
    fft->layout = *layout;
    describe(fft);
    if (fft->complex_bytes <= MAX_EAGER_BYTES &&
        !(find_plan(fft, false, err) && find_plan(fft, true, err))) {
        cpu_fft_destroy(handle);
        return NULL;
    }
    /* FFTW does not say what it holds: about one twiddle factor for each point of each axis. */
    *cost = (struct fft_cost){0};
    for (int i = 0; i < layout->rank; i++)
        cost->held_bytes += (size_t)layout->lengths[i] * complex_size(layout);
    return handle;
}

void cpu_fft_destroy(struct backend_fft *handle)
{
    struct cpu_fft *fft = (struct cpu_fft *)handle;

    if (!fft)
        return;
    pthread_mutex_lock(&planner_mutex);
    for (size_t i = 0; i < COUNT_OF(fft->plans); i++)
        if (fft->layout.is_double)
            fftw_destroy_plan(fft->plans[i]);
        else
            fftwf_destroy_plan(fft->plans[i]);
    pthread_mutex_unlock(&planner_mutex);
    free(fft);
}

static void execute(const struct fft_layout *layout, void *plan, void *in, void *out)
{
    switch (layout->type) {
    case FFT_COMPLEX:
        if (layout->is_double)
            fftw_execute_dft(plan, in, out);
        else
            fftwf_execute_dft(plan, in, out);
        break;
    case FFT_FROM_REAL:
        if (layout->is_double)
            fftw_execute_dft_r2c(plan, in, out);
        else
            fftwf_execute_dft_r2c(plan, in, out);
        break;
    case FFT_TO_REAL:
        if (layout->is_double)
            fftw_execute_dft_c2r(plan, in, out);
        else
            fftwf_execute_dft_c2r(plan, in, out);
        break;
    }
}

bool cpu_fft_now(const struct fft_work *work, struct error *err)
{
    struct cpu_fft *fft = (struct cpu_fft *)work->plan;
    void *plan = find_plan(fft, work->inverse, err);

    if (plan)
        execute(&fft->layout, plan, work->in, work->out);
    return plan != NULL;
}

bool cpu_fft(struct launch *launch, const struct fft_work *work, struct error *err)
{
    const struct cpu_fft *fft = (const struct cpu_fft *)work->plan;

    if (!cpu_launch_begin(launch))
        return true;
    if (!cpu_fft_now(work, err))
        return false;
    if (fft->layout.type == FFT_TO_REAL && cpu_stream_is_strict(launch->stream))
        cpu_memory_poison(work->in, fft->complex_bytes);
    return true;
}
