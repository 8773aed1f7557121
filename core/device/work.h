/* What the kernels of a backend are asked to compute. All memory is borrowed and on the device. */
#pragma once

#include "core/device/decomposition.h"
#include "core/device/expr.h"
#include "core/device/fft_chain.h"
#include "core/device/order_work.h"

enum reducer_kind {
    REDUCER_SUM,
    REDUCER_PROD,
    REDUCER_MIN,
    REDUCER_MAX,
    REDUCER_ARGMIN,
    REDUCER_ARGMAX,
    REDUCER_MEAN,
    REDUCER_VAR,
    REDUCER_STD,
    REDUCER_NORM,    /* the root of the sum of squares, of float64 only */
    REDUCER_MOMENTS, /* of real items: the mean and the standard deviation, as one complex128 */
};

/* Inexact values accumulate in double precision, in an order fixed by shapes and strides. Sums and
 * products are of 64-bit integers or inexact values, and moments only of inexact ones. Reducing
 * nothing gives 0, 1, scalar_limit, -1 or NaN. With skip_nan, reducing only NaNs gives the same,
 * except that the minimum and maximum are NaN. Squares are scaled so that they neither overflow nor
 * underflow. A variance with no degrees of freedom divides by zero, or with skip_nan is NaN. */
struct reducer {
    enum reducer_kind kind;
    bool skip_nan;
    double ddof;
};

/* Whether it sums the squares of distances from the mean. */
static inline bool reducer_spreads(enum reducer_kind kind)
{
    return kind == REDUCER_VAR || kind == REDUCER_STD || kind == REDUCER_MOMENTS;
}

static inline enum dtype reducer_dtype(enum reducer_kind kind, enum dtype item)
{
    if (kind == REDUCER_ARGMIN || kind == REDUCER_ARGMAX)
        return DTYPE_INT64;
    if (kind == REDUCER_MOMENTS)
        return DTYPE_COMPLEX128;
    return kind == REDUCER_VAR || kind == REDUCER_STD ? dtype_real(item) : item;
}

/* What a status word holds when nothing is wrong; otherwise it is the first bad position. */
#define STATUS_OK INT64_MAX
/* Nothing failed, but the result deserves a warning. Being above every position, it gives way. */
#define STATUS_DOUBTFUL (STATUS_OK - 1)

struct map_work {
    const struct expr *expr;
    struct view out; /* of the expression's shape and dtype */
};

struct reduce_work {
    const struct expr *expr;
    axis_set axes;
    struct reducer reducer;
    void *out; /* dense over the other axes */
};

/* A map that uses reductions of its own rows, as a softmax does. A row is the axes from
 * `first_axis` on, and every input steps through it at one stride. Each EXPR_REDUCE gives the bits
 * that a reduce_work would. Those nodes and the inputs together number at most EXPR_MAX_INPUTS. */
struct row_map_work {
    const struct expr *expr;
    int first_axis;
    void *out; /* dense, and apart from the inputs */
};

/* The most that a row may hold: in items, and in bytes of the dense inputs that are reduced. */
enum { ROW_MAX_LENGTH = 1 << 15, ROW_MAX_BYTES = 1 << 16 };

/* An EXPR_REDUCE has its reducer in `ref`. Any second argument is the ddof, a float64 scalar. */
static inline int reducer_to_ref(struct reducer reducer)
{
    return 2 * (int)reducer.kind + reducer.skip_nan;
}

static inline struct reducer reducer_from_ref(int ref)
{
    return (struct reducer){ref / 2, ref % 2};
}

/* A running sum, product, minimum or maximum along one axis. */
struct scan_work {
    const struct expr *expr;
    int axis;
    void *out; /* dense */
    enum reducer_kind kind;
};

/* Reduces runs of axis 0. Safe with any offsets: bad ones are reported and leave `out` undefined.
 */
struct segment_work {
    const struct expr *expr;
    struct reducer reducer;
    const int64_t *offsets;
    int64_t list_count;
    void *out;
    int64_t *status; /* always written: the first offset that is out of range or decreases */
};

enum scatter_mode {
    SCATTER_STORE, /* positions must be distinct */
    SCATTER_ADD,   /* int64 only, like SCATTER_MAX, so that order does not matter */
    SCATTER_MAX,
};

/* Combines each value of an EXPR_PLACE into `out`; positions outside it are dropped. */
struct scatter_work {
    const struct expr *expr;
    enum scatter_mode mode;
    void *out;
    int64_t out_count;
};

enum fft_type { FFT_COMPLEX, FFT_FROM_REAL, FFT_TO_REAL };
enum { FFT_MAX_RANK = 3 };

/* Dense, unscaled, out-of-place transforms. FFT_TO_REAL needs Hermitian input, and destroys it. */
struct fft_layout {
    enum fft_type type;
    bool is_double;
    bool interleaved; /* the batch is the last axis rather than the first; FFT_COMPLEX only */
    int rank;
    int64_t lengths[FFT_MAX_RANK]; /* of the real side, where there is one */
    int64_t batch;
};

struct fft_work {
    struct backend_fft *plan;
    bool inverse;
    void *in, *out; /* aligned to 16 bytes */
};

enum { SPREAD_MAX_DEVICES = 16 };

/* Where device `index` of `count` starts on an axis that they share; the first take what is left.
 */
static inline int64_t share_start(int64_t length, int count, int index)
{
    return index * (length / count) + (index < length % count ? index : length % count);
}

/* Each device has its share of the first axis, in natural order. The input is destroyed. */
struct spread_fft_work {
    struct backend_spread_fft *plan;
    bool inverse;
    size_t piece_bytes; /* of each `in` and `out`: room for a share of the first or second axis */
    void *in[SPREAD_MAX_DEVICES], *out[SPREAD_MAX_DEVICES], *scratch[SPREAD_MAX_DEVICES];
};

/* A batch of row-major matrices, or a window on one. Rows and columns fit in an int, and no work
 * has an empty one. The matrices of the work share a batch count and a dtype: float32, float64,
 * complex64 or complex128. `data` may be aligned to no more than an element. */
struct matrices {
    void *data;
    enum dtype dtype;
    int64_t batch, rows, columns;
    int64_t batch_stride, row_stride; /* in elements; a batch stride of zero repeats one matrix */
};

enum transposition { TRANSPOSE_NO, TRANSPOSE_YES, TRANSPOSE_CONJUGATE };

/* c = alpha·op(a)·op(b) + beta·c, in the dtype's full precision. A beta of zero does not read c.
 * Here alone, a and b may both be float16. Their sums are then in float32, and c is either. */
struct gemm_work {
    struct matrices a, b, c;
    enum transposition trans_a, trans_b;
    double alpha, beta;
};

/* Subtracts aᴴ·a from the upper triangle of one matrix `c`, or else a·aᴴ from the lower. The other
 * triangle is untouched. */
struct herk_work {
    struct matrices a, c;
    bool upper;
};

/* Replaces `b` with the solution of op(a)·x = b, or with `right` of x·op(a) = b. */
struct trsm_work {
    struct matrices a, b;
    bool upper;
    enum transposition trans;
    bool right;
    /* The libraries multiply by the reciprocals of the diagonal, which overflow where it is
     * subnormal. the work that repairs solves only such matrices, again and by division, from
     * `original`, which is what `b` held at first and is laid out alike. Never with `right`. */
    bool repairs;
    const void *original;
};

/* How a large float32 factorization does its updates. A split one multiplies the high and low
 * halves of each value on tensor cores. A backend may ignore the choice, and does for other dtypes.
 */
enum precision { PRECISION_AUTO, PRECISION_PLAIN, PRECISION_SPLIT };

/* Replaces the upper triangle of `a` with U, where UᴴU = A. The lower triangle of a single matrix
 * is untouched; in a batch it is undefined. Non-finite input may go unreported. */
struct potrf_work {
    struct matrices a;
    int32_t *info; /* LAPACK's, one for each matrix */
    enum precision precision;
};

/* LU factors with partial pivoting, as LAPACK has them unless singular. Unlike everywhere else the
 * matrices are dense and column-major, so each "row" of `a` and `b` is a column. */
struct lu_work {
    struct matrices a; /* getrf factors it in place, to the end even if it is singular */
    int32_t *pivots;   /* n for each matrix, counted from 1 */
    int32_t *info;     /* one for each matrix; getrs does not use it */
    struct matrices b; /* getrs replaces these right-hand sides with solutions */
    bool adjoint;      /* getrs solves with the conjugate transpose */
};

/* A matrix is ill-conditioned unless ‖A‖∞·‖A⁻¹‖∞ is below this, the reciprocal of epsilon. */
static inline double condition_limit(enum dtype dtype)
{
    return dtype_real(dtype) == DTYPE_FLOAT32 ? 0x1p23 : 0x1p52;
}

enum { SMALL_MAX_ORDER = 32, MEDIUM_MAX_ORDER = 128 };

/* The Cholesky factor or the inverse of each matrix up to SMALL_MAX_ORDER, in one pass over memory.
 * A factorization fails at the first pivot that is not positive and finite, and an inversion at the
 * first that is zero after partial pivoting. A matrix that fails becomes all NaN.
 *
 * A factorization may be up to MEDIUM_MAX_ORDER, if it has `info`. One of those that fails is left
 * undefined. */
struct small_work {
    struct matrices a; /* dense, and aligned to 16 bytes like `out` */
    void *out;         /* may be a.data */
    /* Cholesky only: the triangle to read and write, and whether the other is zeroed or copied. */
    bool upper, clean;
    /* Failures go to `info`, or if that is NULL, also while preparing, to `status`. An inversion
     * always has a status, which an ill-conditioned matrix lowers to STATUS_DOUBTFUL. */
    int32_t *info;   /* for each matrix 0, or the pivot that failed, counted from 1 */
    int64_t *status; /* holds STATUS_OK, and is lowered to matrix·n + pivot from 0; may be pinned */
};

/* Matrices that are read wherever they lie. Strides are in elements, and may be zero or negative.
 * Matrix i starts at (i % period)·inner_stride + (i / period)·outer_stride, which covers a batch
 * that is broadcast along its first axes or its last. */
struct strided_matrices {
    const void *data;
    int rows, columns, row_stride, column_stride;
    int64_t period; /* INT64_MAX if they are evenly spaced */
    int64_t inner_stride, outer_stride;
};

/* a·b for matrices of at most SMALL_MAX_ORDER rows and columns, in the dtypes of `matrices`. */
struct small_product_work {
    enum dtype dtype;
    int64_t batch;
    struct strided_matrices a, b;
    void *out; /* dense, and aligned to 16 bytes */
};

enum { SMALL_MAX_SIDES = 32 };

/* What `a` stands for: itself, a triangle, or L·Lᴴ for its lower triangle L. */
enum system_form { SYSTEM_GENERAL, SYSTEM_LOWER, SYSTEM_UPPER, SYSTEM_FACTORED };

/* Solves a·x = b for each matrix up to SMALL_MAX_ORDER, with partial pivoting if it is general.
 * Subnormal entries are as good as others. */
struct small_solve_work {
    enum dtype dtype;
    int64_t batch;
    struct strided_matrices a, b;
    void *out; /* dense */
    enum system_form form;
    bool conjugates; /* `a` first; never one that is general */
    /* NULL, or for each matrix: the first pivot that is zero, counted from 1; or else -1 if it is
     * general and its condition number reaches condition_limit or is NaN; or else 0. Trial
     * solutions that stay far below the limit may be taken for proof that it does not. */
    int32_t *outcomes;
    int64_t *status; /* as that of an inversion in small_work, with `outcomes` for `info` */
};

/* The determinant of each matrix up to SMALL_MAX_ORDER is its fraction times two to its exponent.
 */
struct small_determinant_work {
    enum dtype dtype;
    int64_t batch;
    struct strided_matrices a;
    void *fractions; /* of the dtype */
    int32_t *exponents;
};

/* The first four are functions of r = ‖(x − y)·scale‖₂, and the others of p = beta + gamma·x·y. */
enum pairwise_kind {
    PAIRWISE_GAUSSIAN,   /* exp(−r²/2) */
    PAIRWISE_LAPLACIAN,  /* exp(−r) */
    PAIRWISE_MATERN_3_2, /* (1 + √3·r)·exp(−√3·r) */
    PAIRWISE_MATERN_5_2, /* (1 + √5·r + 5r²/3)·exp(−√5·r) */
    PAIRWISE_LINEAR,     /* p */
    PAIRWISE_POLYNOMIAL, /* pow(p, degree) */
    PAIRWISE_SIGMOID,    /* tanh(p) */
};

struct pairwise_function {
    enum pairwise_kind kind;
    double scale;
    const void *scales; /* unless NULL, one for each coordinate instead, in the points' dtype */
    double beta, gamma, degree;
    const void *coefficients; /* unless NULL, those three instead, in the points' dtype */
};

/* K[i, j] is the function of row i of `x` and row j of `y`. All matrices are single, dense and
 * real. Distances stay accurate for points that are far from the origin or that coincide.
 *
 * kernel_matrix writes K to `out`, or with `paired` only its diagonal, as one column.
 * kernel_product writes K·v, or with `accumulate` adds it, without ever holding K. Either set of
 * points may be by far the longer, and sums run in an order fixed by the work alone. */
struct pairwise_work {
    struct pairwise_function function;
    struct matrices x, y, v, out;
    bool paired, accumulate;
    size_t scratch_limit_bytes; /* ask for more only if the work cannot be done with less */
};

/* Every kind of kernel, and what it is given. TRANSPOSE is of square matrices, in place. */
// clang-format off
#define KERNEL_KINDS(X) \
    X(FFT_CHAIN, chain_work) \
    X(MAP, map_work) X(REDUCE, reduce_work) X(SCAN, scan_work) X(SEGMENT, segment_work) \
    X(ROW_MAP, row_map_work) X(SORT, sort_work) X(TOP, top_work) X(QUANTILE, quantile_work) \
    X(SCATTER, scatter_work) X(FFT, fft_work) X(TRANSPOSE, matrices) X(GEMM, gemm_work) \
    X(HERK, herk_work) X(TRSM, trsm_work) X(POTRF, potrf_work) X(GETRF, lu_work) X(GETRS, lu_work) \
    X(SMALL_CHOLESKY, small_work) X(SMALL_INVERSE, small_work) X(SMALL_SOLVE, small_solve_work) \
    X(SMALL_PRODUCT, small_product_work) X(SMALL_DETERMINANT, small_determinant_work) \
    X(DECOMPOSE, decomposition_work) \
    X(PAIRWISE_MATRIX, pairwise_work) X(PAIRWISE_PRODUCT, pairwise_work)

#define X(kind, work) KERNEL_##kind,
enum kernel_kind { KERNEL_KINDS(X) KERNEL_COUNT };
#undef X
#define X(kind, work) typedef struct work KERNEL_##kind##_WORK;
KERNEL_KINDS(X)
#undef X

static inline const char *kernel_name(enum kernel_kind kind)
{
#define X(kind, work) #kind,
    static const char *const names[] = {KERNEL_KINDS(X)};
#undef X
    return names[kind];
}
// clang-format on
