/* Einstein summation, as matrix products of two operands at a time. */
#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/subscripts.h"

struct einsum_args {
    const char *subscripts;
    struct tensor_list operands;
};

static const struct param einsum_params[] = {
    {PARAM(einsum_args, subscripts, PARAM_STRING), .required = true,
     .doc = "As in NumPy, such as \"ij,...jk->...ik\"."},
    {PARAM(einsum_args, operands, PARAM_ARRAYS), .required = true, .doc = "1 to 32 arrays."},
    {0},
};

/* Its labels are distinct, and none of its axes has length one. */
struct factor {
    struct tensor *x;
    struct labels labels;
};

struct contraction {
    struct call *call;
    struct subscripts subscripts;
    int count;
    struct factor factors[EINSUM_MAX_OPERANDS];
    int uses[LABEL_COUNT]; /* by the factors and the output */
};

static bool has_label(const struct factor *factor, int label)
{
    return labels_find(&factor->labels, label) >= 0;
}

static void count_uses(struct contraction *contraction, const struct labels *labels, int change)
{
    for (int i = 0; i < labels->count; i++)
        contraction->uses[labels->items[i]] += change;
}

/* A label that is repeated takes a diagonal. An axis of length one is the same for every value of
 * its label, so it can go. */
static struct factor factor_of(struct tensor *x, const struct labels *labels)
{
    const struct window whole = window_of(&x->shape);
    struct factor factor = {0};
    struct window window = {0};

    for (int i = 0; i < whole.shape.ndim; i++) {
        if (whole.shape.dims[i] == 1)
            continue;
        if (!has_label(&factor, labels->items[i])) {
            factor.labels.items[factor.labels.count++] = labels->items[i];
            window.shape.dims[window.shape.ndim++] = whole.shape.dims[i];
        }
        window.strides[labels_find(&factor.labels, labels->items[i])] += whole.strides[i];
    }
    factor.x = tensor_window(x, &window);
    return factor;
}

/* Sums over the labels that nothing else has. Integers wrap, and bools give whether any is true. */
static void sum_own_labels(struct contraction *contraction, struct factor *factor)
{
    const enum dtype dtype = factor->x->dtype;
    struct labels kept = {0};
    axis_set axes = 0;

    for (int i = 0; i < factor->labels.count; i++)
        if (contraction->uses[factor->labels.items[i]] > 1)
            kept.items[kept.count++] = factor->labels.items[i];
        else
            axes |= 1U << i;
    if (!axes || factor->x->graph->failed)
        return;
    struct tensor *x = tensor_cast(factor->x, dtype_is(dtype, KINDS_EXACT) ? DTYPE_INT64 : dtype);
    *factor = (struct factor){
        tensor_cast(tensor_reduce(x, axes, (struct reducer){REDUCER_SUM}), dtype), kept};
}

/* What a label of two factors is to their product. */
enum role { ROLE_BATCH, ROLE_ROW, ROLE_COLUMN, ROLE_SUMMED, ROLE_COUNT };

struct pairing {
    struct labels labels[ROLE_COUNT];
    double sizes[ROLE_COUNT]; /* the product of each role's lengths */
};

static void add_label(struct pairing *pairing, enum role role, int label, int64_t length)
{
    pairing->labels[role].items[pairing->labels[role].count++] = label;
    pairing->sizes[role] *= (double)length;
}

static struct pairing pair_up(const struct contraction *contraction, const struct factor *a,
                              const struct factor *b)
{
    const int64_t *lengths = contraction->subscripts.lengths;
    struct pairing pairing = {.sizes = {1, 1, 1, 1}};

    for (int i = 0; i < a->labels.count; i++) {
        const int label = a->labels.items[i];
        const enum role shared = contraction->uses[label] > 2 ? ROLE_BATCH : ROLE_SUMMED;

        add_label(&pairing, has_label(b, label) ? shared : ROLE_ROW, label, lengths[label]);
    }
    for (int i = 0; i < b->labels.count; i++)
        if (!has_label(a, b->labels.items[i]))
            add_label(&pairing, ROLE_COLUMN, b->labels.items[i], lengths[b->labels.items[i]]);
    return pairing;
}

/* The pair whose product is smallest beside the two themselves. Those that share no label come
 * last, as their product only grows. */
static void choose_pair(const struct contraction *contraction, int *first, int *second)
{
    double least = 0;
    bool is_linked = false;

    for (int i = 0; i < contraction->count; i++)
        for (int j = i + 1; j < contraction->count; j++) {
            const struct factor *a = &contraction->factors[i], *b = &contraction->factors[j];
            const struct pairing pairing = pair_up(contraction, a, b);
            const double *sizes = pairing.sizes, m = sizes[ROLE_ROW], n = sizes[ROLE_COLUMN];
            const double growth = sizes[ROLE_BATCH] * (m * n - sizes[ROLE_SUMMED] * (m + n));
            const bool links = pairing.labels[ROLE_ROW].count < a->labels.count;

            if (j == 1 || links > is_linked || (links == is_linked && growth < least)) {
                *first = i;
                *second = j;
                least = growth;
                is_linked = links;
            }
        }
}

/* A window with these labels, in which the factor is repeated along those that it lacks. */
static struct tensor *arrange(const struct contraction *contraction, const struct factor *factor,
                              const struct labels *labels)
{
    const struct window whole = window_of(&factor->x->shape);
    struct window window = {{labels->count}};

    for (int i = 0; i < labels->count; i++) {
        const int axis = labels_find(&factor->labels, labels->items[i]);

        window.shape.dims[i] = contraction->subscripts.lengths[labels->items[i]];
        window.strides[i] = axis < 0 ? 0 : whole.strides[axis];
    }
    return tensor_window(factor->x, &window);
}

/* Those of the batch, the rows and the columns. They must fit. */
static struct labels labels_of_matrices(const struct pairing *pairing, enum role rows,
                                        enum role columns)
{
    const enum role roles[] = {ROLE_BATCH, rows, columns};
    struct labels labels = {0};

    for (size_t i = 0; i < COUNT_OF(roles); i++)
        for (int j = 0; j < pairing->labels[roles[i]].count; j++)
            labels.items[labels.count++] = pairing->labels[roles[i]].items[j];
    return labels;
}

static struct tensor *as_matrices(const struct contraction *contraction,
                                  const struct factor *factor, const struct pairing *pairing,
                                  enum role rows, enum role columns)
{
    const struct labels labels = labels_of_matrices(pairing, rows, columns);
    struct shape shape = {0};

    if (pairing->labels[ROLE_BATCH].count > 0)
        shape.dims[shape.ndim++] = (int64_t)pairing->sizes[ROLE_BATCH];
    shape.dims[shape.ndim++] = (int64_t)pairing->sizes[rows];
    shape.dims[shape.ndim++] = (int64_t)pairing->sizes[columns];
    return tensor_reshape(arrange(contraction, factor, &labels), &shape);
}

static struct factor multiply(const struct contraction *contraction, const struct factor *a,
                              const struct factor *b)
{
    const struct pairing pairing = pair_up(contraction, a, b);
    const int ndim =
        b->labels.count - pairing.labels[ROLE_SUMMED].count + pairing.labels[ROLE_ROW].count;

    if (!call_rank_fits(contraction->call, ndim, "operands"))
        return *a;
    const struct labels labels = labels_of_matrices(&pairing, ROLE_ROW, ROLE_COLUMN);
    /* This also refuses a product that is too large. */
    struct tensor *spread = arrange(contraction, a, &labels);
    if (pairing.labels[ROLE_SUMMED].count == 0)
        return (struct factor){tensor_binary(spread->dtype == DTYPE_BOOL ? EXPR_AND : EXPR_MULTIPLY,
                                             spread, arrange(contraction, b, &labels)),
                               labels};
    struct tensor *left = as_matrices(contraction, a, &pairing, ROLE_ROW, ROLE_SUMMED);
    struct tensor *right = as_matrices(contraction, b, &pairing, ROLE_SUMMED, ROLE_COLUMN);
    return (struct factor){tensor_reshape(matmul_build(left, right), &spread->shape), labels};
}

static void contract_pair(struct contraction *contraction)
{
    int first = 0, second = 1;

    choose_pair(contraction, &first, &second);
    struct factor *a = &contraction->factors[first], *b = &contraction->factors[second];
    const struct factor product = multiply(contraction, a, b);
    count_uses(contraction, &a->labels, -1);
    count_uses(contraction, &b->labels, -1);
    count_uses(contraction, &product.labels, 1);
    *a = product;
    *b = contraction->factors[--contraction->count];
}

static void infer_einsum(struct call *call)
{
    const struct einsum_args *args = call->args;
    struct contraction contraction = {call, .count = args->operands.count};
    const struct subscripts *subscripts = &contraction.subscripts;
    enum dtype dtype = DTYPE_BOOL;
    bool has_terms = true;

    if (!call_subscripts(call, args->subscripts, &args->operands, &contraction.subscripts))
        return;
    for (int i = 0; i < contraction.count; i++) {
        dtype = dtype_promote(dtype, args->operands.items[i]->dtype);
        has_terms &= shape_count(&args->operands.items[i]->shape) > 0;
    }
    if (!has_terms) {
        const struct factor zero = {tensor_real(call->graph, dtype, 0)};

        call->results[0] = arrange(&contraction, &zero, &subscripts->output);
        return;
    }
    /* A partial product could overflow float16 where the result does not. */
    const enum dtype working = dtype == DTYPE_FLOAT16 ? DTYPE_FLOAT32 : dtype;
    count_uses(&contraction, &subscripts->output, 1);
    for (int i = 0; i < contraction.count; i++) {
        contraction.factors[i] =
            factor_of(tensor_cast(args->operands.items[i], working), &subscripts->inputs[i]);
        count_uses(&contraction, &contraction.factors[i].labels, 1);
    }
    for (int i = 0; i < contraction.count; i++)
        sum_own_labels(&contraction, &contraction.factors[i]);
    while (contraction.count > 1 && !call->graph->failed)
        contract_pair(&contraction);
    call->results[0] =
        tensor_cast(arrange(&contraction, &contraction.factors[0], &subscripts->output), dtype);
}

const struct op einsum_ops[] = {
    {"einsum", "Multiply arrays, and sum over the subscripts that the output lacks.",
     "{\"subscripts\": \"ij,j->i\", \"operands\": [[[1, 2], [3, 4]], [1, 0.5]]}", TAKES(einsum),
     .infer = infer_einsum},
    {0},
};
