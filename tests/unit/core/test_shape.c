#include "core/base/shape.h"
#include "tests/unit/unit.h"

static void assert_refused(struct shape shape, enum error_code code)
{
    struct error err;

    assert_false(shape_check(&shape, DTYPE_FLOAT64, "shape", &err));
    assert_int_equal(err.code, code);
    assert_string_equal(err.param, "shape");
}

static void test_sizes_are_checked(NO_STATE)
{
    const int64_t most = MAX_ARRAY_BYTES / 8, huge = INT64_C(1) << 32;
    struct error err;

    assert_true(shape_check(&(struct shape){1, {most}}, DTYPE_FLOAT64, "shape", &err));
    assert_refused((struct shape){1, {most + 1}}, ERROR_OUT_OF_MEMORY);
    assert_refused((struct shape){2, {-1, -1}}, ERROR_INVALID_ARGUMENT);
    assert_refused((struct shape){2, {huge, huge}}, ERROR_INVALID_ARGUMENT);
    assert_refused((struct shape){3, {0, huge, huge}}, ERROR_INVALID_ARGUMENT);
}

static void test_counts_and_strides(NO_STATE)
{
    const struct shape shape = {3, {2, 0, 5}};
    int64_t strides[3];

    assert_int_equal(shape_count(&shape), 0);
    assert_int_equal(shape_span(&shape, 2, 3), 5);
    assert_int_equal(shape_bytes(&(struct shape){0}, DTYPE_COMPLEX64), 8);
    shape_dense_strides(&shape, strides);
    assert_memory_equal(strides, ((int64_t[]){5, 5, 1}), sizeof strides);
}

static void test_broadcasting(NO_STATE)
{
    struct shape shape = {2, {3, 1}};

    assert_true(shape_broadcast(&shape, &(struct shape){3, {4, 1, 0}}));
    assert_string_equal(shape_format(&shape).text, "(4, 3, 0)");
    assert_false(shape_broadcast(&shape, &(struct shape){1, {2}}));
    assert_string_equal(shape_format(&shape).text, "(4, 3, 0)");
}

static void test_axes_count_from_either_end(NO_STATE)
{
    const struct shape shape = {3, {2, 3, 4}};
    struct error err;
    int axis = -1;

    assert_true(shape_axis(&shape, -3, "axis", &axis, &err));
    assert_int_equal(axis, 0);
    assert_false(shape_axis(&shape, 3, "axis", &axis, &err));
    assert_false(shape_axis(&shape, INT64_MIN, "axis", &axis, &err));
}

static void test_shapes_print_as_tuples(NO_STATE)
{
    struct shape widest = {MAX_DIMS};

    assert_string_equal(shape_format(&(struct shape){0}).text, "()");
    assert_string_equal(shape_format(&(struct shape){1, {7}}).text, "(7,)");
    for (int i = 0; i < MAX_DIMS; i++)
        widest.dims[i] = INT64_MIN;
    assert_string_equal(&shape_format(&widest).text[MAX_DIMS * 22 - 4], "808)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sizes_are_checked),
        cmocka_unit_test(test_counts_and_strides),
        cmocka_unit_test(test_broadcasting),
        cmocka_unit_test(test_axes_count_from_either_end),
        cmocka_unit_test(test_shapes_print_as_tuples),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
