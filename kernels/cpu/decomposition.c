/* Eigenvalue, QR and singular value decompositions through LAPACKE, one matrix at a time. */
#include <limits.h>
#include <string.h>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/matrices.h"
#include "kernels/cpu/stream.h"

/* Calls one of two routines that take the same arguments. */
#define CALL_EITHER(is_double, single, wide, ...)                                                  \
    ((is_double) ? LAPACKE_##wide##_work(LAPACK_COL_MAJOR, __VA_ARGS__)                            \
                 : LAPACKE_##single##_work(LAPACK_COL_MAJOR, __VA_ARGS__))

/* LAPACK's three workspaces. */
struct room {
    int64_t item_count, real_count, integer_count;
    void *items, *reals, *integers;
};

/* The documented minima, and space for panels. A query would round a large size to float32. */
static struct room measure(const struct decomposition_work *work)
{
    enum { PANEL_COLUMNS = 160, REFLECTOR_BLOCK_ITEMS = 65 * 64 };
    const int64_t n = MAX(work->columns, work->vector_count);
    const int64_t square = work->vector_count ? n * n : 0;
    const bool is_complex = dtype_is(work->dtype, KIND_COMPLEX);
    struct room room = {MIN(PANEL_COLUMNS, 16 + work->rows) * n + REFLECTOR_BLOCK_ITEMS};

    switch (work->kind) {
    case DECOMPOSITION_EIGH:
        room.item_count += (is_complex ? 1 : 2) * square;
        room.real_count = is_complex ? 2 * square + 5 * n + 1 : 0;
        room.integer_count = 5 * n + 3;
        break;
    case DECOMPOSITION_EIG:
        room.real_count = 2 * n;
        break;
    case DECOMPOSITION_QR:
        break;
    case DECOMPOSITION_SVD:
        room.item_count += (is_complex ? 1 : 4) * square;
        room.real_count = is_complex ? 5 * square + 7 * n : 0;
        room.integer_count = 8 * n;
        break;
    }
    return room;
}

static bool is_double(const struct decomposition_work *work)
{
    return dtype_real(work->dtype) == DTYPE_FLOAT64;
}

static int eigh(const struct decomposition_work *work, const struct room *room)
{
    const char job = work->vector_count ? 'V' : 'N';
    const int n = work->rows;

    if (dtype_is(work->dtype, KIND_COMPLEX))
        return CALL_EITHER(is_double(work), cheevd, zheevd, job, 'L', n, work->a, n, work->values,
                           room->items, (int)room->item_count, room->reals, (int)room->real_count,
                           room->integers, (int)room->integer_count);
    return CALL_EITHER(is_double(work), ssyevd, dsyevd, job, 'L', n, work->a, n, work->values,
                       room->items, (int)room->item_count, room->integers,
                       (int)room->integer_count);
}

static int eig(const struct decomposition_work *work, const struct room *room)
{
    const char job = work->vector_count ? 'V' : 'N';
    const size_t part_bytes = dtype_size(dtype_real(work->dtype));
    const int n = work->rows;

    if (dtype_is(work->dtype, KIND_COMPLEX))
        return CALL_EITHER(is_double(work), cgeev, zgeev, 'N', job, n, work->a, n, work->values,
                           NULL, 1, work->u, n, room->items, (int)room->item_count, room->reals);
    void *const parts[] = {room->reals, (char *)room->reals + (size_t)n * part_bytes};
    const int info = CALL_EITHER(is_double(work), sgeev, dgeev, 'N', job, n, work->a, n, parts[0],
                                 parts[1], NULL, 1, work->u, n, room->items, (int)room->item_count);

    for (size_t i = 0; i < 2 * (size_t)n; i++)
        memcpy((char *)work->values + i * part_bytes, (char *)parts[i % 2] + i / 2 * part_bytes,
               part_bytes);
    return info;
}

static int qr(const struct decomposition_work *work, const struct room *room)
{
    const int m = work->rows, k = MIN(m, work->columns);
    const int info = CALL_LAPACK(work->dtype, geqrf, m, work->columns, work->a, m, work->values,
                                 room->items, (int)room->item_count);

    if (info != 0 || !work->u)
        return info;
    memcpy(work->u, work->a, (size_t)m * (size_t)k * dtype_size(work->dtype));
    if (dtype_is(work->dtype, KIND_COMPLEX))
        return CALL_EITHER(is_double(work), cungqr, zungqr, m, work->vector_count, k, work->u, m,
                           work->values, room->items, (int)room->item_count);
    return CALL_EITHER(is_double(work), sorgqr, dorgqr, m, work->vector_count, k, work->u, m,
                       work->values, room->items, (int)room->item_count);
}

static int svd(const struct decomposition_work *work, const struct room *room)
{
    const char job = work->vector_count ? 'A' : 'N';
    const int n = work->rows;

    if (dtype_is(work->dtype, KIND_COMPLEX))
        return CALL_EITHER(is_double(work), cgesdd, zgesdd, job, n, n, work->a, n, work->values,
                           work->u, n, work->vh, n, room->items, (int)room->item_count, room->reals,
                           room->integers);
    return CALL_EITHER(is_double(work), sgesdd, dgesdd, job, n, n, work->a, n, work->values,
                       work->u, n, work->vh, n, room->items, (int)room->item_count, room->integers);
}

typedef int routine(const struct decomposition_work *work, const struct room *room);

/* OpenBLAS 0.3.21's complex gemv reads one item past the end of a vector, which for a row is in the
 * column after the matrix. So whatever reflects rows works on copies, with more scratch behind. */
static int on_copies(routine *run, const struct decomposition_work *work, const struct room *room,
                     char *copies)
{
    const size_t size_bytes = (size_t)work->rows * (size_t)work->rows * dtype_size(work->dtype);
    struct decomposition_work copy = *work;

    copy.a = memcpy(copies, work->a, size_bytes);
    copy.u = work->u ? copies + size_bytes : NULL;
    copy.vh = work->vh ? copies + 2 * size_bytes : NULL;
    const int info = run(&copy, room);

    memcpy(work->a, copy.a, size_bytes);
    if (work->u)
        memcpy(work->u, copy.u, size_bytes);
    if (work->vh)
        memcpy(work->vh, copy.vh, size_bytes);
    return info;
}

bool cpu_decompose(struct launch *launch, const struct decomposition_work *work, struct error *err)
{
    static const struct {
        routine *run;
        size_t copies, copies_with_vectors;
    } methods[] = {[DECOMPOSITION_EIGH] = {eigh, 1, 1},
                   [DECOMPOSITION_EIG] = {eig, 1, 2},
                   [DECOMPOSITION_QR] = {qr, 0, 0},
                   [DECOMPOSITION_SVD] = {svd, 1, 3}};
    struct room room = measure(work);
    const size_t column_bytes = (size_t)work->rows * dtype_size(work->dtype);
    const size_t copy_bytes = (work->vector_count ? methods[work->kind].copies_with_vectors
                                                  : methods[work->kind].copies) *
                              (size_t)work->columns * column_bytes;
    const size_t item_bytes = (size_t)room.item_count * dtype_size(work->dtype);
    const size_t real_bytes = (size_t)room.real_count * dtype_size(dtype_real(work->dtype));

    if (MAX(room.item_count, room.real_count) > INT_MAX)
        return error_set(err, ERROR_TOO_LARGE, NULL,
                         "a matrix of %d by %d is too large for LAPACK to decompose", work->rows,
                         work->columns);
    if (!cpu_launch_begin(launch)) {
        launch->scratch_bytes = copy_bytes + item_bytes + real_bytes +
                                (size_t)room.integer_count * sizeof(int) +
                                (copy_bytes ? column_bytes : 0);
        return true;
    }
    room.items = (char *)launch->scratch + copy_bytes;
    room.reals = (char *)room.items + item_bytes;
    room.integers = (char *)room.reals + real_bytes;
    for (int64_t i = 0; i < work->batch; i++) {
        const struct decomposition_work one = decomposition_part(work, i, 1);

        *one.info = copy_bytes ? on_copies(methods[work->kind].run, &one, &room, launch->scratch)
                               : methods[work->kind].run(&one, &room);
    }
    return true;
}
