#include "ops/matrix_kernels.h"

#include <limits.h>

#include "ops/matrix.h"

struct matrix_task {
    const struct tensor *a, *b, *out;
    union {
        struct gemm_job gemm;
        struct herk_job herk;
        struct trsm_job trsm;
    };
};

static void add_task(bool (*run)(struct task *, struct error *), const struct matrix_task *context)
{
    const struct tensor *out = context->out;

    if (shape_count(&out->shape) == 0)
        return;
    struct task *task = graph_add_task(out->graph, run, context, sizeof *context);
    task_use_slot(task, out->slot);
    task_use_slot(task, context->a ? context->a->slot : NULL);
    task_use_slot(task, context->b ? context->b->slot : NULL);
}

/* Whether matrices_of can describe it. */
static bool suits_backend(const struct tensor *x)
{
    const int last = x->shape.ndim - 1;
    int64_t next_stride = 0;

    if (x->op != EXPR_INPUT || (matrix_columns(x) > 1 && x->strides[last] != 1) ||
        (matrix_rows(x) > 1 &&
         (x->strides[last - 1] < matrix_columns(x) || x->strides[last - 1] > INT_MAX)))
        return false;
    for (int i = last - 2; i >= 0; i--) {
        if (x->shape.dims[i] == 1)
            continue;
        if (x->strides[i] <= 0 || (next_stride && x->strides[i] != next_stride))
            return false;
        next_stride = x->strides[i] * x->shape.dims[i];
    }
    return true;
}

/* With the dtype of `out`, and one matrix or as many as it has. `trans` may be NULL. */
static struct tensor *as_operand(struct tensor *x, const struct tensor *out,
                                 enum transposition *trans)
{
    if (x->graph->failed)
        return x;
    x = matrix_broadcast(tensor_cast(x, out->dtype), out);
    if (x->graph->failed || suits_backend(x))
        return x;
    if (x->op == EXPR_INPUT && trans && *trans != TRANSPOSE_CONJUGATE) {
        struct tensor *turned = matrix_transposed(x);

        if (suits_backend(turned)) {
            *trans = *trans == TRANSPOSE_NO ? TRANSPOSE_YES : TRANSPOSE_NO;
            return turned;
        }
    }
    return tensor_dense(x);
}

static bool run_gemm(struct task *task, struct error *err)
{
    struct matrix_task *context = task->context;
    const int64_t batch = matrix_batch(context->out);

    context->gemm.a = matrices_of(context->a, batch);
    context->gemm.b = matrices_of(context->b, batch);
    context->gemm.c = matrices_of(context->out, batch);
    return task->device->backend->gemm(&task->launch, &context->gemm, err);
}

void matrix_multiply(struct tensor *c, double alpha, struct tensor *a, enum transposition trans_a,
                     struct tensor *b, enum transposition trans_b, double beta)
{
    struct matrix_task context = {.out = c, .gemm = {.trans_a = trans_a, trans_b, alpha, beta}};

    context.a = as_operand(a, c, &context.gemm.trans_a);
    context.b = as_operand(b, c, &context.gemm.trans_b);
    add_task(run_gemm, &context);
}

static bool run_herk(struct task *task, struct error *err)
{
    struct matrix_task *context = task->context;

    context->herk.a = matrices_of(context->a, 1);
    context->herk.c = matrices_of(context->out, 1);
    return task->device->backend->herk(&task->launch, &context->herk, err);
}

void matrix_subtract_gram(struct tensor *c, struct tensor *a, bool upper)
{
    add_task(run_herk,
             &(struct matrix_task){as_operand(a, c, NULL), .out = c, .herk.upper = upper});
}

static bool run_trsm(struct task *task, struct error *err)
{
    struct matrix_task *context = task->context;
    const int64_t batch = matrix_batch(context->out);

    context->trsm.a = matrices_of(context->a, batch);
    context->trsm.b = matrices_of(context->out, batch);
    context->trsm.original = context->b ? tensor_data(context->b) : NULL;
    return task->device->backend->trsm(&task->launch, &context->trsm, err);
}

void matrix_solve_triangle(struct tensor *a, struct tensor *b, struct trsm_job how)
{
    add_task(run_trsm, &(struct matrix_task){as_operand(a, b, NULL), .out = b, .trsm = how});
}

void matrix_solve_any_triangle(struct tensor *a, struct tensor *b, struct trsm_job how)
{
    const struct tensor *original = tensor_copy(b);

    a = as_operand(a, b, NULL);
    matrix_solve_triangle(a, b, how);
    how.repairs = true;
    add_task(run_trsm, &(struct matrix_task){a, original, b, .trsm = how});
}

static bool run_transpose(struct task *task, struct error *err)
{
    const struct tensor *out = ((const struct matrix_task *)task->context)->out;
    const struct matrices a = matrices_of(out, matrix_batch(out));

    return task->device->backend->transpose(&task->launch, &a, err);
}

void matrix_transpose_in_place(struct tensor *a)
{
    add_task(run_transpose, &(struct matrix_task){.out = a});
}
