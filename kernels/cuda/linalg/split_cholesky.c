/* A right-looking float32 Cholesky whose updates, nearly all of its work, run on tensor cores.
 * Panels are factored in float32. split_cholesky.cuh says why the updates lose nothing. */
#include "core/base/util.h"
#include "kernels/cuda/linalg/libraries.h"
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/runtime/launcher.h"

enum { ENTRY_FIND_SCALES, ENTRY_SCALE, ENTRY_SPLIT, ENTRY_FIND_MINOR, ENTRY_UNSCALE };

static const struct family family = {
    "split_cholesky.cuh", {"find_scales", "scale", "split_panel", "find_minor", "unscale"}};

struct factorization {
    struct launch *launch;
    struct launch panels; /* with cuSOLVER's share of the scratch */
    cublasHandle_t blas;
    struct split_arguments args;
};

static struct matrices window(const struct split_arguments *args, int64_t top, int64_t left,
                              int64_t rows, int64_t columns)
{
    float *first = args->data ? args->data + top * args->row_stride + left : NULL;

    return (struct matrices){first, DTYPE_FLOAT32, 1, rows, columns, 0, args->row_stride};
}

/* Returns the bytes that it takes. What is left over is cuSOLVER's. */
static size_t lay_out_scratch(struct factorization *state)
{
    struct split_arguments *args = &state->args;
    const size_t n = (size_t)args->order;
    size_t used_bytes = 0;

    args->part_stride = (long long)align_up(n - SPLIT_PANEL, SCRATCH_ALIGNMENT);
    args->scales = launcher_take_scratch(state->launch, &used_bytes, n * sizeof(float));
    args->panel_infos =
        launcher_take_scratch(state->launch, &used_bytes, (n / SPLIT_PANEL + 1) * sizeof(int));
    args->saved =
        launcher_take_scratch(state->launch, &used_bytes, n * SPLIT_STRIP * sizeof(float));
    args->parts = launcher_take_scratch(state->launch, &used_bytes,
                                        (size_t)args->part_stride * SPLIT_PARTS * SPLIT_PANEL *
                                            sizeof(uint16_t));
    state->panels.scratch = launcher_take_scratch(state->launch, &used_bytes, 0);
    return used_bytes;
}

static bool factor_diagonal(struct factorization *state, int64_t first, struct error *err)
{
    const struct split_arguments *args = &state->args;
    const int64_t order = MIN(SPLIT_PANEL, args->order - first);
    int32_t *info = args->panel_infos ? args->panel_infos + first / SPLIT_PANEL : NULL;
    const struct potrf_work work = {window(args, first, first, order, order), info,
                                    PRECISION_PLAIN};

    return cuda_potrf_plain(&state->panels, &work, err);
}

/* A strip of rows at a time, so that little is computed below the diagonal. The first three of the
 * panel's parts meet the last three. */
static bool update_rest(struct factorization *state, int64_t first, struct error *err)
{
    const struct split_arguments *args = &state->args;
    const float minus_one = -1, one = 1;
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;

    for (int64_t top = first, end; status == CUBLAS_STATUS_SUCCESS && top < args->order;
         top = end) {
        const uint16_t *parts = (const uint16_t *)args->parts + (top - first);

        end = MIN(args->order, (top / SPLIT_STRIP + 1) * SPLIT_STRIP);
        status =
            cublasGemmEx_64(state->blas, CUBLAS_OP_N, CUBLAS_OP_T, args->order - top, end - top,
                            (int64_t)(SPLIT_PARTS - 1) * SPLIT_PANEL, &minus_one, parts, CUDA_R_16F,
                            args->part_stride, parts + SPLIT_PANEL * args->part_stride, CUDA_R_16F,
                            args->part_stride, &one, args->data + top * args->row_stride + top,
                            CUDA_R_32F, args->row_stride, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    }
    return library_check_blas(status, "factor a matrix", err);
}

static bool eliminate_panel(struct factorization *state, int first, struct error *err)
{
    struct split_arguments *args = &state->args;
    const int64_t next = (int64_t)first + SPLIT_PANEL, rest = args->order - next;

    if (!factor_diagonal(state, first, err))
        return false;
    if (rest <= 0)
        return true;
    const struct trsm_work solve = {window(args, first, first, SPLIT_PANEL, SPLIT_PANEL),
                                    window(args, first, next, SPLIT_PANEL, rest), .upper = true,
                                    .trans = TRANSPOSE_YES};
    args->first = first;
    return cuda_trsm(&state->panels, &solve, err) &&
           launcher_enqueue(state->launch, ENTRY_SPLIT, launcher_grid(rest, WARP_THREADS), args,
                            err) &&
           update_rest(state, next, err);
}

static bool factor(struct factorization *state, struct error *err)
{
    struct launch *launch = state->launch;
    struct split_arguments *args = &state->args;
    const struct grid rows = launcher_grid(args->order, 1);
    bool ok = launcher_enqueue(launch, ENTRY_FIND_SCALES, launcher_grid(args->order, BLOCK_THREADS),
                               args, err) &&
              launcher_enqueue(launch, ENTRY_SCALE, rows, args, err);

    for (int first = 0; ok && first < args->order; first += SPLIT_PANEL)
        ok = eliminate_panel(state, first, err);
    return ok && launcher_enqueue(launch, ENTRY_FIND_MINOR, launcher_grid(1, 1), args, err) &&
           launcher_enqueue(launch, ENTRY_UNSCALE, rows, args, err);
}

/* Nothing promises that a short last panel needs less workspace than a whole one. */
static bool prepare(struct factorization *state, size_t own_bytes, struct error *err)
{
    const int64_t last = (int64_t)(state->args.order - 1) / SPLIT_PANEL * SPLIT_PANEL;

    if (!factor_diagonal(state, 0, err))
        return false;
    const size_t whole_bytes = state->panels.scratch_bytes;
    if (!factor_diagonal(state, last, err))
        return false;
    state->launch->is_unrecordable = state->panels.is_unrecordable;
    state->launch->scratch_bytes = own_bytes + MAX(whole_bytes, state->panels.scratch_bytes);
    return true;
}

static bool factor_split(struct launch *launch, const struct potrf_work *work, struct error *err)
{
    const struct variant variant = {&family};
    struct factorization state = {
        .launch = launch,
        .panels = {.device = launch->device, .lane = launch->lane, .stream = launch->stream},
        .args = {.row_stride = work->a.row_stride, .order = (int)work->a.rows},
    };
    const size_t own_bytes = lay_out_scratch(&state);

    if (!launcher_bind(launch, &variant, err))
        return false;
    state.blas = library_blas(launch, err);
    if (!state.blas)
        return false;
    if (launch_is_preparing(launch))
        return prepare(&state, own_bytes, err);
    state.panels.scratch_bytes = launch->scratch_bytes - own_bytes;
    for (int64_t i = 0; i < work->a.batch; i++) {
        state.args.data = library_matrix(&work->a, i);
        state.args.info = work->info + i;
        if (!factor(&state, err))
            return false;
    }
    return true;
}

/* Below this, the panels take so much of the time that faster updates gain little. */
enum { MIN_AUTO_SPLIT_ORDER = 12288 };
/* cuBLAS's fast tensor-core kernels need aligned rows. Without them a split is the slower way. */
enum { AUTO_SPLIT_ALIGNMENT = 8 };

static bool suits_splitting(const struct potrf_work *work)
{
    const struct matrices *a = &work->a;

    if (a->dtype != DTYPE_FLOAT32 || work->precision == PRECISION_PLAIN)
        return false;
    if (work->precision == PRECISION_SPLIT)
        return a->rows > SPLIT_PANEL;
    return a->rows >= MIN_AUTO_SPLIT_ORDER && a->row_stride % AUTO_SPLIT_ALIGNMENT == 0;
}

bool cuda_potrf(struct launch *launch, const struct potrf_work *work, struct error *err)
{
    return suits_splitting(work) ? factor_split(launch, work, err)
                                 : cuda_potrf_plain(launch, work, err);
}
