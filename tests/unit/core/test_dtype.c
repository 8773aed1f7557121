#include <math.h>

#include "core/base/dtype.h"
#include "core/base/util.h"
#include "tests/unit/unit.h"

static void test_names_round_trip(NO_STATE)
{
    enum dtype found;

    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        assert_true(dtype_from_name(dtype_name(dtype), &found));
        assert_int_equal(found, dtype);
    }
    assert_false(dtype_from_name("float", &found));
}

static void test_promotion_across_kinds(NO_STATE)
{
    static const enum dtype cases[][3] = {
        {DTYPE_BOOL, DTYPE_UINT8, DTYPE_UINT8},
        {DTYPE_INT8, DTYPE_UINT8, DTYPE_INT16},
        {DTYPE_INT64, DTYPE_UINT32, DTYPE_INT64},
        {DTYPE_INT8, DTYPE_UINT64, DTYPE_FLOAT64},
        {DTYPE_UINT8, DTYPE_FLOAT16, DTYPE_FLOAT16},
        {DTYPE_INT16, DTYPE_FLOAT16, DTYPE_FLOAT32},
        {DTYPE_INT32, DTYPE_FLOAT32, DTYPE_FLOAT64},
        {DTYPE_INT16, DTYPE_COMPLEX64, DTYPE_COMPLEX64},
        {DTYPE_INT32, DTYPE_COMPLEX64, DTYPE_COMPLEX128},
        {DTYPE_FLOAT64, DTYPE_COMPLEX64, DTYPE_COMPLEX128},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(dtype_promote(cases[i][0], cases[i][1]), cases[i][2]);
        assert_int_equal(dtype_promote(cases[i][1], cases[i][0]), cases[i][2]);
    }
}

static union scalar from_double(double value, enum dtype to)
{
    return scalar_cast((union scalar){.re = value}, DTYPE_FLOAT64, to);
}

static void test_floats_saturate_at_64_bits_and_then_wrap(NO_STATE)
{
    assert_int_equal(from_double(-2.9, DTYPE_INT32).i, -2);
    assert_int_equal(from_double(NAN, DTYPE_INT64).i, 0);
    assert_int_equal(from_double(0x1p63, DTYPE_INT64).i, INT64_MAX);
    assert_int_equal(from_double(-INFINITY, DTYPE_INT64).i, INT64_MIN);
    assert_int_equal(from_double(0x1p63, DTYPE_UINT64).u, UINT64_C(1) << 63);
    assert_int_equal(from_double(INFINITY, DTYPE_UINT64).u, UINT64_MAX);
    assert_int_equal(from_double(200, DTYPE_INT8).i, -56);
    assert_int_equal(from_double(-1, DTYPE_UINT16).u, 65535);
}

static void test_anything_but_zero_is_true(NO_STATE)
{
    assert_int_equal(from_double(-0.0, DTYPE_BOOL).i, 0);
    assert_int_equal(from_double(NAN, DTYPE_BOOL).i, 1);
    assert_int_equal(scalar_cast((union scalar){.im = 1}, DTYPE_COMPLEX64, DTYPE_BOOL).i, 1);
    assert_int_equal(scalar_cast((union scalar){.i = 256}, DTYPE_INT16, DTYPE_BOOL).i, 1);
    assert_int_equal(scalar_load(DTYPE_BOOL, &(uint8_t){2}).i, 1);
}

static void test_integers_round_once_to_single_precision(NO_STATE)
{
    const union scalar just_over_a_tie = {.i = (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1};

    assert_true(scalar_cast(just_over_a_tie, DTYPE_INT64, DTYPE_FLOAT32).re == 0x1p60 + 0x1p37);
}

static uint16_t half_bits(double value)
{
    uint16_t bits;

    scalar_store(DTYPE_FLOAT16, &bits, (union scalar){.re = value});
    return bits;
}

static double half_value(unsigned bits)
{
    return scalar_load(DTYPE_FLOAT16, &(uint16_t){(uint16_t)bits}).re;
}

static void test_every_half_rounds_to_nearest_and_ties_to_even(NO_STATE)
{
    for (unsigned bits = 0; bits < 0x7bff; bits++) {
        const double low = half_value(bits), tie = (low + half_value(bits + 1)) / 2;

        assert_int_equal(half_bits(low), bits);
        assert_int_equal(half_bits(-low), bits | 0x8000);
        assert_int_equal(half_bits(nextafter(tie, 0)), bits);
        assert_int_equal(half_bits(tie), bits + bits % 2);
        assert_int_equal(half_bits(nextafter(tie, INFINITY)), bits + 1);
    }
}

static void test_the_ends_of_half_precision(NO_STATE)
{
    assert_true(half_value(1) == 0x1p-24);
    assert_true(half_value(0x3c00) == 1);
    assert_true(from_double(65519.9, DTYPE_FLOAT16).re == 65504);
    assert_true(from_double(-65520, DTYPE_FLOAT16).re == -INFINITY);
    assert_true(isnan(from_double(NAN, DTYPE_FLOAT16).re));
}

static void test_limits(NO_STATE)
{
    assert_int_equal(scalar_limit(DTYPE_INT8, false).i, -128);
    assert_int_equal(scalar_limit(DTYPE_INT64, true).i, INT64_MAX);
    assert_int_equal(scalar_limit(DTYPE_UINT32, true).u, UINT32_MAX);
    assert_int_equal(scalar_limit(DTYPE_BOOL, true).i, 1);
    assert_true(scalar_limit(DTYPE_FLOAT16, false).re == -INFINITY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_round_trip),
        cmocka_unit_test(test_promotion_across_kinds),
        cmocka_unit_test(test_floats_saturate_at_64_bits_and_then_wrap),
        cmocka_unit_test(test_anything_but_zero_is_true),
        cmocka_unit_test(test_integers_round_once_to_single_precision),
        cmocka_unit_test(test_every_half_rounds_to_nearest_and_ties_to_even),
        cmocka_unit_test(test_the_ends_of_half_precision),
        cmocka_unit_test(test_limits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
