/* What the service tests cannot see from outside: exact bits, and what a kernel may destroy. */
#include <math.h>
#include <stdalign.h>

#include "kernels/cpu/cpu_backend.h"
#include "tests/unit/fixture.h"

static struct error err;

static struct launch launch_on(struct pool *pool)
{
    return (struct launch){.device = pool->devices[0].handle,
                           .stream = pool->devices[0].lanes[LANE_LONG].stream};
}

static struct expr input_of(const void *data, enum dtype dtype, int64_t count)
{
    return (struct expr){.shape = {1, {count}},
                         .node_count = 1,
                         .input_count = 1,
                         .nodes = {{EXPR_INPUT, dtype}},
                         .inputs = {{data, {1}}}};
}

static void map(struct pool *pool, const struct expr *expr, void *out)
{
    const struct map_work work = {expr, {out, expr_dtype(expr), expr->shape, {1}}};
    struct launch launch = launch_on(pool);

    assert_true(cpu_backend.kernels[KERNEL_MAP](&launch, &work, &err));
}

static uint64_t apply(struct pool *pool, enum expr_op op, uint64_t a, uint64_t b)
{
    const struct expr expr = {
        .node_count = 3,
        .scalar_count = 2,
        .nodes = {{EXPR_SCALAR, DTYPE_UINT64, 0},
                  {EXPR_SCALAR, DTYPE_UINT64, 1},
                  {op, DTYPE_UINT64, .arg_count = 2, .args = {0, 1}}},
        .scalars = {{.u = a}, {.u = b}},
    };
    uint64_t result = 0;

    map(pool, &expr, &result);
    return result;
}

/* The first is Random123's known answer; the second was printed by cuRAND's Philox4x32-10. */
static void test_philox_known_answers(void **state)
{
    assert_int_equal(apply(*state, EXPR_RANDOM, 0, 0), 0xe169c58d6627e8d5);
    assert_int_equal(apply(*state, EXPR_RANDOM, 0x299f31d0a4093822, 0x85a308d3243f6a88),
                     0xb5a3d762e69c9c31);
}

static void test_the_upper_half_of_a_product(void **state)
{
    assert_int_equal(apply(*state, EXPR_MULTIPLY_HIGH, UINT64_MAX, UINT64_MAX), UINT64_MAX - 1);
}

static void test_a_copy_keeps_every_bit(void **state)
{
    const uint32_t awkward[4] = {0x7f800001, 0x7c01fd55, 0x00000001, 0x7ff00000};

    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        alignas(16) uint32_t from[4] = {awkward[0], awkward[1], awkward[2], awkward[3]};
        alignas(16) uint32_t to[4] = {0};
        const struct expr expr = input_of(from, dtype, (int64_t)(sizeof to / dtype_size(dtype)));

        map(*state, &expr, to);
        assert_memory_equal(to, awkward, sizeof to);
    }
}

static void test_any_nonzero_byte_is_true_even_in_place(void **state)
{
    uint8_t flags[] = {0, 1, 2, 255};
    struct expr expr = input_of(flags, DTYPE_BOOL, 4);

    expr.nodes[expr.node_count++] = (struct expr_node){EXPR_INVERT, DTYPE_BOOL, .arg_count = 1};
    map(*state, &expr, flags);
    assert_memory_equal(flags, "\1\0\0\0", sizeof flags);
}

static void test_sums_keep_what_rounding_would_lose(void **state)
{
    const struct expr expr = input_of((double[]){1, 1e100, 1, -1e100}, DTYPE_FLOAT64, 4);
    struct launch launch = launch_on(*state);
    double sum = 0;

    assert_true(cpu_backend.kernels[KERNEL_REDUCE](
        &launch, &(struct reduce_work){&expr, 1, {REDUCER_SUM}, &sum}, &err));
    assert_true(sum == 2);
}

static int64_t status_of(struct pool *pool, const int64_t *offsets)
{
    const struct expr expr = input_of((int64_t[]){1, 2, 3}, DTYPE_INT64, 3);
    struct launch launch = launch_on(pool);
    int64_t sums[2], status = -1;
    const struct segment_work work = {&expr, {REDUCER_SUM}, offsets, 2, sums, &status};

    assert_true(cpu_backend.kernels[KERNEL_SEGMENT](&launch, &work, &err));
    return status;
}

static void test_the_first_bad_offset_is_reported(void **state)
{
    assert_int_equal(status_of(*state, (int64_t[]){1, 1, 3}), STATUS_OK);
    assert_int_equal(status_of(*state, (int64_t[]){-1, 1, 9}), 0);
    assert_int_equal(status_of(*state, (int64_t[]){2, 1, 3}), 1);
    assert_int_equal(status_of(*state, (int64_t[]){0, 1, 4}), 2);
}

static void test_a_transform_to_real_destroys_its_input(void **state)
{
    const struct fft_layout layout = {FFT_TO_REAL, true, .rank = 1, .lengths = {2}, .batch = 1};
    alignas(16) double in[] = {3, 0, 1, 0}, out[2] = {0};
    struct launch launch = launch_on(*state);
    struct fft_cost cost;
    const struct fft_work work = {cpu_backend.fft_create(launch.device, &layout, &cost, &err), true,
                                  in, out};

    assert_true(cpu_backend.kernels[KERNEL_FFT](&launch, &work, &err));
    cpu_backend.fft_destroy(work.plan);
    assert_true(out[0] == 4 && out[1] == 2);
    assert_true(isnan(in[0]) && isnan(in[3]));
}

static void test_only_a_batch_loses_its_lower_triangles(void **state)
{
    for (int batch = 1; batch <= 2; batch++) {
        double a[] = {4, 2, 7, 10, 1, 2, 7, 1};
        int32_t info[] = {-1, -1};
        const struct potrf_work work = {{a, DTYPE_FLOAT64, batch, 2, 2, 4, 2}, info};
        struct launch launch = launch_on(*state);

        assert_true(cpu_backend.kernels[KERNEL_POTRF](&launch, &work, &err));
        assert_true(a[0] == 2 && a[1] == 1 && a[3] == 3);
        assert_true(batch == 1 ? a[2] == 7 : isnan(a[2]));
        assert_int_equal(info[0], 0);
        assert_int_equal(info[1], batch == 1 ? -1 : 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_philox_known_answers),
        POOL_TEST(test_the_upper_half_of_a_product),
        POOL_TEST(test_a_copy_keeps_every_bit),
        POOL_TEST(test_any_nonzero_byte_is_true_even_in_place),
        POOL_TEST(test_sums_keep_what_rounding_would_lose),
        POOL_TEST(test_the_first_bad_offset_is_reported),
        POOL_TEST(test_a_transform_to_real_destroys_its_input),
        POOL_TEST(test_only_a_batch_loses_its_lower_triangles),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
