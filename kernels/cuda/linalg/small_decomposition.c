/* Decompositions of matrices that fit in shared memory: see team.cuh. */
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/linalg/team_arguments.h"
#include "kernels/cuda/runtime/device.h"
#include "kernels/cuda/runtime/launcher.h"

#define FAMILY(name)                                                                               \
    {                                                                                              \
        name ".cuh", {name},                                                                       \
        {                                                                                          \
            {"ITEM", dtype_names}, {"NUMBER", dtype_names}, {"LANES"}, {"ROWS"}, {"COLUMNS"},      \
                {"HAS_VECTORS"},                                                                   \
        }                                                                                          \
    }

static const struct {
    struct family family;
    int spare_count;
} kernels[] = {
    [DECOMPOSITION_EIGH] = {FAMILY("small_eigh"), EIGH_SPARES},
    [DECOMPOSITION_EIG] = {FAMILY("small_eig"), EIG_SPARES},
    [DECOMPOSITION_QR] = {FAMILY("small_qr"), QR_SPARES},
    [DECOMPOSITION_SVD] = {FAMILY("small_svd"), SVD_SPARES},
};

struct teams {
    int lanes, stride;
    size_t warp_bytes;
};

/* Much of the work is serial, so fewer lanes for each matrix waste less. But the more shared memory
 * a warp takes, the fewer warps there are to hide its latency. */
static struct teams choose_teams(const struct decomposition_work *work)
{
    enum { WARP_BYTES = 12 << 10 };
    const int64_t count = (work->rows | 1) * decomposition_held_columns(work) +
                          (int64_t)kernels[work->kind].spare_count * MIN(work->rows, work->columns);

    for (int lanes = 1;; lanes *= 2) {
        /* Teams an odd multiple of their lanes apart are in different banks. */
        const int stride = (int)(divide_up(count, lanes) | 1) * lanes;
        const size_t warp_bytes = (size_t)(WARP_THREADS / lanes) * (size_t)stride *
                                  dtype_size(decomposition_held_dtype(work));

        if (warp_bytes <= WARP_BYTES || lanes == WARP_THREADS)
            return (struct teams){lanes, stride, warp_bytes};
    }
}

bool cuda_decomposition_is_small(const struct launch *launch, const struct decomposition_work *work)
{
    return decomposition_is_small(work) &&
           choose_teams(work).warp_bytes <= launch->device->shared_bytes;
}

bool cuda_small_decompose(struct launch *launch, const struct decomposition_work *work,
                          struct error *err)
{
    enum { MAX_FIXED = 8, BLOCK_BYTES = 24 << 10 };
    const struct teams teams = choose_teams(work);
    const bool is_fixed =
        work->kind != DECOMPOSITION_EIG && work->rows <= MAX_FIXED && work->columns <= MAX_FIXED;
    const struct variant variant = {&kernels[work->kind].family,
                                    {work->dtype, decomposition_held_dtype(work), teams.lanes,
                                     is_fixed ? work->rows : 0, is_fixed ? work->columns : 0,
                                     work->vector_count > 0}};
    const size_t warps =
        MAX(1, MIN(BLOCK_BYTES / teams.warp_bytes, TEAM_MAX_THREADS / WARP_THREADS));
    const int threads = (int)warps * WARP_THREADS;
    const struct grid grid = {divide_up(work->batch, threads / teams.lanes), 1, threads,
                              warps * teams.warp_bytes};
    struct team_arguments args = {
        work->a,    work->values,  work->info,         work->u,     work->vh, work->batch,
        work->rows, work->columns, work->vector_count, teams.stride};

    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}
