/* Compiles every family of device code. */
#include <stdlib.h>

#include "core/base/util.h"
#include "tests/unit/cuda_fixture.h"

static void expect_prepared(struct launch *launch, bool ok, struct error *err)
{
    ok = ok && await_launch(launch, err);
    cuda_backend.launch_release(launch);
    if (!ok)
        fail_msg("%s", err->message);
}

#define PREPARE(kind, work)                                                                        \
    do {                                                                                           \
        struct launch launch = {.device = &device};                                                \
        struct error err;                                                                          \
        expect_prepared(&launch, cuda_backend.kernels[KERNEL_##kind](&launch, work, &err), &err);  \
    } while (0)

static void prepare_map(const struct expr *expr)
{
    const struct map_work work = dense_map(expr);

    PREPARE(MAP, &work);
}

/* The dtypes that reach a backend with each function. */
static bool is_defined(enum expr_op op, enum dtype dtype)
{
    switch (op) {
    case EXPR_MULTIPLY_HIGH:
    case EXPR_RANDOM:
        return dtype == DTYPE_UINT64;
    case EXPR_POISSON:
        return dtype == DTYPE_FLOAT64;
    case EXPR_SQUARED_ABS:
        return dtype_is(dtype, KIND_COMPLEX);
    case EXPR_INVERT:
    case EXPR_AND:
    case EXPR_OR:
    case EXPR_XOR:
        return dtype_is(dtype, KINDS_EXACT);
    case EXPR_SHIFT_LEFT:
    case EXPR_SHIFT_RIGHT:
        return dtype_is(dtype, KINDS_INTEGER);
    case EXPR_FLOOR:
    case EXPR_CEIL:
    case EXPR_TRUNC:
    case EXPR_FLOOR_DIVIDE:
    case EXPR_REMAINDER:
    case EXPR_SIGNBIT:
        return dtype_is(dtype, KINDS_REAL);
    case EXPR_ERF:
    case EXPR_ERFC:
    case EXPR_LGAMMA:
    case EXPR_ATAN2:
    case EXPR_HYPOT:
    case EXPR_COPYSIGN:
    case EXPR_LOGADDEXP:
    case EXPR_NEXTAFTER:
    case EXPR_COMPLEX:
        return dtype_is(dtype, KIND_FLOAT);
    default:
        return dtype_is(dtype, KINDS_INEXACT) ||
               !(op == EXPR_DIVIDE || (op >= EXPR_SQRT && op <= EXPR_ATANH));
    }
}

/* Adds the node's value to the running result, so that the compiler cannot drop it. */
static int keep_alive(struct expr *expr, int result, int node)
{
    const enum dtype dtype = expr->nodes[result].dtype;

    if (expr->nodes[node].dtype != dtype)
        node = add_node(expr, EXPR_CAST, dtype, 1, node, 0);
    return add_node(expr, EXPR_ADD, dtype, 2, result, node);
}

static void test_every_function_of_every_dtype(NO_STATE)
{
#define UNARY(upper, lower) {EXPR_##upper, 1},
#define BINARY(upper, lower) {EXPR_##upper, 2},
    static const struct {
        enum expr_op op;
        int arg_count;
    } functions[] = {EXPR_UNARY_FUNCTIONS(UNARY) EXPR_PART_FUNCTIONS(UNARY) EXPR_UNARY_TESTS(
        UNARY) EXPR_BINARY_FUNCTIONS(BINARY) EXPR_BINARY_TESTS(BINARY) BINARY(COMPLEX, complex)};

    for (enum dtype dtype = 0; dtype <= DTYPE_COMPLEX128; dtype++)
        for (size_t i = 0; i < COUNT_OF(functions);) {
            struct expr expr = dense_input(dtype, (struct shape){1, {9}});
            int result = 0;

            for (; i < COUNT_OF(functions) && expr.node_count + 3 <= EXPR_MAX_NODES; i++) {
                const enum expr_op op = functions[i].op;

                if (is_defined(op, dtype))
                    result = keep_alive(&expr, result,
                                        add_node(&expr, op, expr_result_dtype(op, dtype),
                                                 functions[i].arg_count, 0, result));
            }
            prepare_map(&expr);
        }
}

static void test_casts_and_structural_nodes(NO_STATE)
{
    for (enum dtype dtype = 0; dtype <= DTYPE_COMPLEX128; dtype++) {
        struct expr expr = dense_input(dtype, (struct shape){1, {9}});
        int result = 0;

        for (enum dtype to = 0; to <= DTYPE_COMPLEX128; to++)
            result = keep_alive(&expr, result, add_node(&expr, EXPR_CAST, to, 1, 0, 0));
        const int index = add_node(&expr, EXPR_INDEX, DTYPE_INT64, 0, 0, 0);
        const int found = add_node(&expr, EXPR_SEARCH, DTYPE_INT64, 1, 0, 0);
        const int scalar = add_node(&expr, EXPR_SCALAR, dtype, 0, 0, 0);
        expr.nodes[index].ref = expr.input_count++;
        expr.scalar_count = expr.table_count = 1;
        result = keep_alive(&expr, result, add_node(&expr, EXPR_GATHER, dtype, 1, found, 0));
        result =
            keep_alive(&expr, result, add_node(&expr, EXPR_BITCAST, DTYPE_FLOAT64, 1, index, 0));
        const int condition = add_node(&expr, EXPR_LESS, DTYPE_BOOL, 2, index, found);
        expr.nodes[add_node(&expr, EXPR_WHERE, dtype, 3, condition, result)].args[2] = scalar;
        prepare_map(&expr);
    }
}

/* One of each size, and those with types of their own. */
static const enum dtype some_dtypes[] = {DTYPE_BOOL,  DTYPE_FLOAT16,   DTYPE_FLOAT32,
                                         DTYPE_INT64, DTYPE_COMPLEX64, DTYPE_COMPLEX128};

static void test_large_maps_and_transposes(NO_STATE)
{
    for (size_t i = 0; i < COUNT_OF(some_dtypes); i++) {
        struct expr expr = dense_input(some_dtypes[i], (struct shape){2, {1024, 1024}});
        const struct matrices matrices = {NULL, dtype_for_library(some_dtypes[i]), 1, 99, 99};

        add_node(&expr, EXPR_MULTIPLY, some_dtypes[i], 2, 0, 0);
        prepare_map(&expr);
        expr.inputs[0].strides[0] = 1;
        expr.inputs[0].strides[1] = 1024;
        prepare_map(&expr);
        PREPARE(TRANSPOSE, &matrices);
    }
}

static bool takes(enum reducer_kind kind, enum dtype dtype)
{
    if (dtype_is(dtype, KINDS_INEXACT) || (kind >= REDUCER_MIN && kind <= REDUCER_ARGMAX))
        return true;
    return kind <= REDUCER_PROD && dtype_size(dtype) == 8;
}

/* Reducers and dtypes take turns with the layouts, since all combinations would take minutes. */
static void test_reductions(NO_STATE)
{
    static const struct {
        struct shape shape;
        axis_set axes;
    } layouts[] = {
        {{2, {3, 7}}, 2},        {{1, {LARGE + 1}}, 1}, {{2, {LARGE, 2}}, 2},
        {{2, {LARGE, 4}}, 1},    {{2, {9, LARGE}}, 1},  {{3, {64, 999, 64}}, 5},
        {{3, {64, 999, 61}}, 2},
    };
    size_t turn = 0;

    for (enum reducer_kind kind = 0; kind <= REDUCER_STD; kind++)
        for (size_t i = 0; i < COUNT_OF(some_dtypes); i++) {
            if (!takes(kind, some_dtypes[i]))
                continue;
            const size_t layout = turn++ % COUNT_OF(layouts);
            const struct expr expr = dense_input(some_dtypes[i], layouts[layout].shape);
            const struct reduce_work work = {&expr, layouts[layout].axes, {kind, turn % 2}};

            PREPARE(REDUCE, &work);
        }
    const struct expr sizes = dense_input(DTYPE_FLOAT64, layouts[1].shape);
    PREPARE(REDUCE, (&(struct reduce_work){&sizes, 1, {REDUCER_NORM}}));
    for (enum dtype dtype = DTYPE_FLOAT16; dtype <= DTYPE_FLOAT64; dtype++) {
        const size_t layout = turn++ % COUNT_OF(layouts);
        const struct expr reals = dense_input(dtype, layouts[layout].shape);

        PREPARE(REDUCE, (&(struct reduce_work){&reals, layouts[layout].axes, {REDUCER_MOMENTS}}));
    }
}

/* Each has two reductions, of which the second reads the first. */
static void test_row_maps(NO_STATE)
{
    static const struct shape shapes[] = {
        {2, {3, 7}}, {2, {LARGE, 10}}, {2, {999, 1001}}, {2, {999, 4096}}};
    size_t turn = 0;

    for (enum reducer_kind kind = 0; kind <= REDUCER_STD; kind++)
        for (size_t i = kind % 3; i < COUNT_OF(some_dtypes); i += 3) {
            const enum dtype dtype = some_dtypes[i];
            struct expr expr = dense_input(dtype, shapes[turn++ % COUNT_OF(shapes)]);
            const struct row_map_work work = {&expr, 1};
            int result = 0;

            if (!takes(kind, dtype))
                continue;
            for (int stage = 0; stage < 2; stage++) {
                const int node =
                    add_node(&expr, EXPR_REDUCE, reducer_dtype(kind, dtype), 1, result, 0);

                expr.nodes[node].ref = reducer_to_ref((struct reducer){kind, stage});
                result = keep_alive(&expr, result, node);
            }
            PREPARE(ROW_MAP, &work);
        }
}

static void test_scans(NO_STATE)
{
    static const struct shape shapes[] = {{1, {5}}, {1, {LARGE}}, {2, {64, LARGE}}};

    for (size_t i = 1; i < COUNT_OF(some_dtypes); i++) {
        const struct expr expr = dense_input(some_dtypes[i], shapes[i % COUNT_OF(shapes)]);

        PREPARE(SCAN, (&(struct scan_work){&expr, 0, NULL, REDUCER_SUM}));
        PREPARE(SCAN, (&(struct scan_work){&expr, 0, NULL, REDUCER_PROD + i % 3}));
    }
}

static void test_sorts(NO_STATE)
{
    static const struct sort_work works[] = {
        {DTYPE_FLOAT32, .count = LARGE, .list_count = LARGE / 64},
        {DTYPE_BOOL, .has_positions = true, .count = LARGE, .list_count = 2},
        {DTYPE_FLOAT16, .has_positions = true, .count = INT64_C(1) << 31, .list_count = 1},
        {DTYPE_INT32, .is_ragged = true, .has_positions = true, .count = 99, .list_count = 9},
        {DTYPE_FLOAT64, .is_ragged = true, .has_positions = true, .count = LARGE, .list_count = 9},
    };

    for (size_t i = 0; i < COUNT_OF(works); i++)
        PREPARE(SORT, &works[i]);
}

static void test_selections(NO_STATE)
{
    PREPARE(TOP, (&(struct top_work){{DTYPE_FLOAT32, 999, 4096}, .k = 10}));
    PREPARE(TOP, (&(struct top_work){{DTYPE_INT64, 1, LARGE}, .k = 10}));
    PREPARE(QUANTILE, (&(struct quantile_work){{DTYPE_FLOAT64, 999, 4096}, .fraction_count = 1}));
    PREPARE(QUANTILE, (&(struct quantile_work){{DTYPE_FLOAT16, 1, LARGE}, .fraction_count = 3}));
}

static void test_segments(NO_STATE)
{
    static const struct shape shapes[] = {{1, {LARGE}}, {2, {5, 3}}, {2, {LARGE, 64}}, {1, {0}}};
    size_t turn = 0;

    for (enum reducer_kind kind = 0; kind <= REDUCER_STD; kind++)
        for (size_t i = kind % 3; i < COUNT_OF(some_dtypes); i += 3) {
            if (!takes(kind, some_dtypes[i]))
                continue;
            const struct expr expr = dense_input(some_dtypes[i], shapes[turn++ % COUNT_OF(shapes)]);
            const struct segment_work work = {&expr, {kind, turn % 3 == 0}, .list_count = 7};

            PREPARE(SEGMENT, &work);
        }
}

static void test_scatters(NO_STATE)
{
    static const struct {
        enum scatter_mode mode;
        enum dtype dtype;
        int64_t out_count;
    } cases[] = {{SCATTER_STORE, DTYPE_FLOAT16, LARGE},
                 {SCATTER_ADD, DTYPE_INT64, 10},
                 {SCATTER_ADD, DTYPE_INT64, LARGE},
                 {SCATTER_MAX, DTYPE_INT64, 10}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct expr expr = dense_input(cases[i].dtype, (struct shape){1, {LARGE}});
        const struct scatter_work work = {&expr, cases[i].mode, NULL, cases[i].out_count};

        add_node(&expr, EXPR_PLACE, cases[i].dtype, 2, 0,
                 add_node(&expr, EXPR_CAST, DTYPE_INT64, 1, 0, 0));
        PREPARE(SCATTER, &work);
    }
    assert_int_equal(load_count, COUNT_OF(cases));
}

static struct matrices dense_matrices(enum dtype dtype, int64_t rows, int64_t columns)
{
    return (struct matrices){NULL, dtype, 1, rows, columns, rows * columns, columns};
}

static void test_small_matrices(NO_STATE)
{
    static const struct {
        enum dtype dtype;
        int order;
    } cases[] = {{DTYPE_FLOAT32, SMALL_MAX_ORDER},
                 {DTYPE_FLOAT64, 1},
                 {DTYPE_COMPLEX64, 7},
                 {DTYPE_COMPLEX128, 10}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct small_work work = {
            dense_matrices(cases[i].dtype, cases[i].order, cases[i].order), .upper = i % 2,
            .clean = i < 2};

        PREPARE(SMALL_CHOLESKY, &work);
        PREPARE(SMALL_INVERSE, &work);
        const struct strided_matrices a = {NULL, cases[i].order, cases[i].order, 1, i % 2 ? 2 : 1};
        PREPARE(SMALL_SOLVE, (&(struct small_solve_work){cases[i].dtype, 1, a, a}));
        PREPARE(SMALL_SOLVE,
                (&(struct small_solve_work){cases[i].dtype, 1, a, a, .form = 1 + i % 3}));
        PREPARE(SMALL_DETERMINANT, (&(struct small_determinant_work){cases[i].dtype, 1, a}));
        PREPARE(TRSM, (&(struct trsm_work){work.a, work.a, .repairs = true}));
    }
}

static void test_small_products(NO_STATE)
{
    const struct strided_matrices largest = {NULL, 32, 32, 32, 1}, turned = {NULL, 3, 32, 1, 3};

    PREPARE(SMALL_PRODUCT, (&(struct small_product_work){DTYPE_COMPLEX128, 1, largest, largest}));
    PREPARE(SMALL_PRODUCT, (&(struct small_product_work){DTYPE_FLOAT32, 1, turned, largest}));
}

static void test_medium_cholesky(NO_STATE)
{
    PREPARE(SMALL_CHOLESKY, (&(struct small_work){dense_matrices(DTYPE_FLOAT32, 33, 33)}));
    PREPARE(SMALL_CHOLESKY, (&(struct small_work){dense_matrices(DTYPE_COMPLEX128, MEDIUM_MAX_ORDER,
                                                                 MEDIUM_MAX_ORDER)}));
}

/* For work that go on to ask for cuBLAS, which fails without a GPU. */
#define COMPILE(kind, work)                                                                        \
    do {                                                                                           \
        struct launch launch = {.device = &device};                                                \
        struct error err;                                                                          \
        cuda_backend.kernels[KERNEL_##kind](&launch, work, &err);                                  \
        expect_prepared(&launch, launch.kernel, &err);                                             \
    } while (0)

static void test_split_cholesky(NO_STATE)
{
    const struct potrf_work work = {dense_matrices(DTYPE_FLOAT32, 2000, 2000), NULL,
                                    PRECISION_SPLIT};

    COMPILE(POTRF, &work);
}

static struct pairwise_work pairwise_work(enum pairwise_kind kind, enum dtype dtype, int dimension)
{
    const struct matrices points = dense_matrices(dtype, 5000, dimension);

    return (struct pairwise_work){{kind, 1}, points, points, dense_matrices(dtype, 5000, 1)};
}

static void test_kernel_matrices_and_products(NO_STATE)
{
    for (enum pairwise_kind kind = 0; kind <= PAIRWISE_SIGMOID; kind++) {
        const enum dtype dtype = kind % 2 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
        const enum dtype other = kind % 2 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
        struct pairwise_work work = pairwise_work(kind, other, 1 + 5 * (int)kind);

        work.function.scales = kind % 3 ? NULL : &work;
        PREPARE(PAIRWISE_MATRIX, &work);
        work = pairwise_work(kind, dtype, 32 - 5 * (int)kind);
        work.v.columns = 1 + 2 * kind;
        work.scratch_limit_bytes = MIB;
        PREPARE(PAIRWISE_PRODUCT, &work);
        work = pairwise_work(kind, dtype, 100);
        COMPILE(PAIRWISE_PRODUCT, &work);
    }
}

static void test_a_fused_product_keeps_to_its_scratch_limit(NO_STATE)
{
    struct pairwise_work work = pairwise_work(PAIRWISE_GAUSSIAN, DTYPE_FLOAT32, 8);

    for (; work.scratch_limit_bytes < MIB; work.scratch_limit_bytes += 30 * KIB) {
        struct launch launch = {.device = &device};
        struct error err;

        expect_prepared(&launch,
                        cuda_backend.kernels[KERNEL_PAIRWISE_PRODUCT](&launch, &work, &err), &err);
        assert_true(launch.scratch_bytes <= work.scratch_limit_bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_every_function_of_every_dtype),
        TEST(test_casts_and_structural_nodes),
        TEST(test_large_maps_and_transposes),
        TEST(test_reductions),
        TEST(test_row_maps),
        TEST(test_scans),
        TEST(test_sorts),
        TEST(test_selections),
        TEST(test_segments),
        TEST(test_scatters),
        TEST(test_small_matrices),
        TEST(test_small_products),
        TEST(test_medium_cholesky),
        TEST(test_split_cholesky),
        TEST(test_kernel_matrices_and_products),
        TEST(test_a_fused_product_keeps_to_its_scratch_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
