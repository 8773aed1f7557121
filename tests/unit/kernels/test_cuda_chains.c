/* The fused FFT has a block for every length that it serves, and compiles for every GPU. */
#include <stdlib.h>

#include "core/base/util.h"
#include "kernels/cuda/fft/radices.h"
#include "kernels/cuda/runtime/compiler.h"
#include "kernels/cuda/runtime/kernel_cache.h"
#include "tests/unit/cuda_fixture.h"

enum { BATCH = 4096 };

static void expect_a_block(int points, bool is_double, bool by_columns)
{
    const struct radices radices = radices_choose(points, is_double, by_columns);
    int product = 1;

    for (int i = 0; i < radices.count; i++)
        product *= radices.items[i];
    assert_int_equal(product, points);
    assert_in_range(radices.count, 2, MAX_RADICES);
    assert_in_range(radices.teams * radices.team_threads, 1, 1024);
    assert_in_range(radices.teams * points, points, is_double ? 4096 : 8192);
}

static void test_every_length_has_a_block(NO_STATE)
{
    for (int length = 1; length <= 20000; length++)
        for (int form = 0; form < 8; form++) {
            const bool is_real = form & 1, is_double = form & 2, by_columns = form & 4;
            const struct shape shape = {3, {BATCH, length, by_columns ? 8 : 1}};

            if (chain_serves(&shape, 1, is_real, is_double))
                expect_a_block(is_real ? length / 2 : length, is_double, by_columns);
        }
}

/* A transform and its inverse, along the second axis. */
static void compile_round_trip(enum dtype dtype, struct shape shape, enum chain_ending ending)
{
    static const int architectures[] = {75, 120};
    const bool is_real = !dtype_is(dtype, KIND_COMPLEX);
    struct expr expr = dense_input(dtype, shape);
    const struct chain_work work = {&expr,  1,        shape.dims[1], shape.dims[1],
                                    ending, EXPR_ADD, BATCH,         16};
    struct launch launch = {.device = &device};
    struct error err;

    add_node(&expr, is_real ? EXPR_RFFT : EXPR_FFT, dtype_promote(dtype, DTYPE_COMPLEX64), 1, 0, 0);
    add_node(&expr, is_real ? EXPR_IRFFT : EXPR_IFFT, dtype, 1, 1, 0);
    bool ok =
        cuda_backend.kernels[KERNEL_FFT_CHAIN](&launch, &work, &err) && await_launch(&launch, &err);
    for (size_t i = 0; ok && i < COUNT_OF(architectures); i++) {
        void *cubin = compiler_build(kernel_variant(launch.kernel), architectures[i], &err);

        ok = cubin != NULL;
        free(cubin);
    }
    cuda_backend.launch_release(&launch);
    if (!ok)
        fail_msg("%s", err.message);
}

static void test_the_largest_blocks_and_every_ending_compile(NO_STATE)
{
    compile_round_trip(DTYPE_COMPLEX64, (struct shape){2, {BATCH, 8192}}, CHAIN_REDUCE_ALONG);
    compile_round_trip(DTYPE_FLOAT32, (struct shape){2, {BATCH, 210}}, CHAIN_REDUCE_ACROSS);
    compile_round_trip(DTYPE_FLOAT64, (struct shape){3, {2, 4096, 64}}, CHAIN_STORE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_length_has_a_block),
        TEST(test_the_largest_blocks_and_every_ending_compile),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
