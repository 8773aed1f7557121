#include "ops/linalg/second_try.h"

#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/rearrange.h"
#include "ops/linalg/matrix.h"

static double epsilon_of(const struct attempt *attempt)
{
    return 1 / condition_limit(attempt->work->dtype);
}

static struct tensor *over_last(struct tensor *x, int count, enum reducer_kind kind)
{
    return x->graph->failed ? x
                            : tensor_reduce(x, ((1U << count) - 1) << (x->shape.ndim - count),
                                            (struct reducer){kind});
}

static struct tensor *squares(struct tensor *x)
{
    struct tensor *sizes = tensor_unary(EXPR_ABS, x);

    return tensor_binary(EXPR_MULTIPLY, sizes, sizes);
}

/* By several times what rounding explains, or NaN. */
static struct tensor *differs(const struct attempt *attempt, struct tensor *found,
                              struct tensor *expected)
{
    const struct decomposition_work *work = attempt->work;
    const double epsilons = 50 + 8 * sqrt(MIN(work->rows, work->columns)) + sqrt(work->rows);

    return tensor_not(tensor_binary(
        EXPR_LESS_EQUAL, tensor_unary(EXPR_ABS, tensor_binary(EXPR_SUBTRACT, found, expected)),
        tensor_with_real(EXPR_MULTIPLY, expected, epsilons * epsilon_of(attempt))));
}

static struct tensor *has_wrong_vector(const struct attempt *attempt, struct tensor *vectors)
{
    struct tensor *lengths = over_last(squares(vectors), 1, REDUCER_SUM);

    return over_last(differs(attempt, lengths, tensor_real(vectors->graph, lengths->dtype, 1)), 1,
                     REDUCER_MAX);
}

/* The Frobenius norm is that of the values, or of R. */
static struct tensor *has_wrong_norm(const struct attempt *attempt)
{
    const struct decomposition_work *work = attempt->work;
    struct tensor *before = squares(attempt->input), *zero = tensor_zero(before);

    if (work->kind == DECOMPOSITION_EIGH)
        before = tensor_where(diagonal_numbers(before->graph, work->rows, work->rows),
                              tensor_binary(EXPR_ADD, before, before), before);
    struct tensor *after =
        work->kind == DECOMPOSITION_QR
            ? over_last(matrix_triangle(squares(attempt->a), false, zero), 2, REDUCER_SUM)
            : over_last(squares(attempt->values), 1, REDUCER_SUM);
    return differs(attempt, after, over_last(before, 2, REDUCER_SUM));
}

struct tensor *second_try_suspects(const struct attempt *attempt)
{
    struct tensor *is_wrong;

    if (attempt->work->kind == DECOMPOSITION_EIG)
        is_wrong = over_last(tensor_unary(EXPR_ISNAN, attempt->values), 1, REDUCER_MAX);
    else if (attempt->work->vector_count == 0)
        is_wrong = has_wrong_norm(attempt);
    else
        is_wrong = has_wrong_vector(attempt, attempt->u ? attempt->u : attempt->a);
    if (attempt->vh)
        is_wrong = tensor_binary(EXPR_OR, is_wrong, has_wrong_vector(attempt, attempt->vh));
    return tensor_dense(tensor_binary(EXPR_OR, is_wrong, tensor_cast(attempt->info, DTYPE_BOOL)));
}

/* Between -1 and 1: the square of each position times the golden ratio, less its whole part. */
static struct tensor *noise(const struct decomposition_work *work, struct graph *graph)
{
    const int64_t golden = INT64_C(0x61c8864680b583eb);
    struct tensor *positions = tensor_index(graph, &(struct shape){2, {work->columns, work->rows}},
                                            (const int64_t[]){work->rows, 1});
    struct tensor *bits =
        tensor_binary(EXPR_MULTIPLY, tensor_with_int(EXPR_MULTIPLY, positions, golden), positions);

    return tensor_with_real(EXPR_MULTIPLY, tensor_cast(bits, dtype_real(work->dtype)), 0x1p-63);
}

struct tensor *second_try_input(const struct attempt *attempt, struct tensor *suspects)
{
    struct tensor *x = attempt->input;
    struct tensor *reach =
        tensor_with_real(EXPR_MULTIPLY, tensor_with_real(EXPR_ADD, tensor_unary(EXPR_ABS, x), 1),
                         epsilon_of(attempt));
    struct tensor *noisy = tensor_binary(
        EXPR_ADD, x, tensor_binary(EXPR_MULTIPLY, reach, noise(attempt->work, x->graph)));

    return tensor_overwrite(attempt->a,
                            tensor_where(with_trailing_axes(suspects, 2), noisy, attempt->a));
}
