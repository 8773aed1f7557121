#include "core/device/expr.h"
#include "tests/unit/unit.h"

static const struct expr dense = {
    .shape = {4, {2, 3, 1, 5}},
    .input_count = 1,
    .inputs = {{.strides = {15, 5, 0, 1}}},
};

static void assert_loops(const struct nest *nest, int rank, const int64_t *dims)
{
    assert_int_equal(nest->rank, rank);
    assert_memory_equal(nest->dims, dims, (size_t)rank * sizeof *dims);
}

static void test_dense_axes_become_one_loop(NO_STATE)
{
    struct nest nest;

    expr_nest(&dense, 0xf, NULL, &nest);
    assert_loops(&nest, 1, (int64_t[]){30});
    assert_int_equal(nest.strides[0][0], 1);
}

static void test_any_operand_can_keep_loops_apart(NO_STATE)
{
    struct expr broadcast = dense;
    struct nest nest;

    broadcast.inputs[broadcast.input_count++].strides[3] = 1;
    expr_nest(&broadcast, 0xf, NULL, &nest);
    assert_loops(&nest, 2, (int64_t[]){6, 5});

    expr_nest(&dense, 0xf, (int64_t[]){-15, 5, 0, 1}, &nest);
    assert_loops(&nest, 2, (int64_t[]){2, 15});
    assert_int_equal(nest.strides[0][EXPR_OUTPUT], -15);
}

static void test_only_the_given_axes_are_looped_over(NO_STATE)
{
    struct nest nest;

    expr_nest(&dense, 0x9, NULL, &nest);
    assert_loops(&nest, 2, (int64_t[]){2, 5});
    assert_int_equal(nest.count, 10);

    expr_nest(&dense, 0, NULL, &nest);
    assert_loops(&nest, 1, (int64_t[]){1});
    assert_int_equal(nest.count, 1);
}

static void test_an_empty_axis_empties_the_nest(NO_STATE)
{
    struct expr empty = dense;
    struct nest nest;

    empty.shape.dims[1] = 0;
    expr_nest(&empty, 0xf, NULL, &nest);
    assert_int_equal(nest.count, 0);
}

static void test_result_dtypes(NO_STATE)
{
    assert_int_equal(expr_result_dtype(EXPR_ABS, DTYPE_COMPLEX64), DTYPE_FLOAT32);
    assert_int_equal(expr_result_dtype(EXPR_LESS, DTYPE_FLOAT64), DTYPE_BOOL);
    assert_int_equal(expr_result_dtype(EXPR_COMPLEX, DTYPE_FLOAT64), DTYPE_COMPLEX128);
    assert_int_equal(expr_result_dtype(EXPR_ADD, DTYPE_INT8), DTYPE_INT8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dense_axes_become_one_loop),
        cmocka_unit_test(test_any_operand_can_keep_loops_apart),
        cmocka_unit_test(test_only_the_given_axes_are_looped_over),
        cmocka_unit_test(test_an_empty_axis_empties_the_nest),
        cmocka_unit_test(test_result_dtypes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
