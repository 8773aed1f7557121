/* The fused FFT has a block for every length that it serves, and compiles for every GPU. */
#include <stdlib.h>

#include "core/base/util.h"
#include "kernels/cuda/fft/radices.h"
#include "kernels/cuda/runtime/compiler.h"
#include "kernels/cuda/runtime/kernel_cache.h"
#include "tests/unit/cuda_fixture.h"

enum { BATCH = 4096 };

static void expect_a_block(struct transform_form form)
{
    const struct radices radices = radices_choose(form);
    const struct radices plain =
        radices_choose((struct transform_form){form.points, form.is_double, form.by_columns});
    int product = 1;

    for (int i = 0; i < radices.count; i++) {
        product *= radices.items[i];
        assert_int_equal(radices.items[i], plain.items[i]);
        assert_int_equal(form.points / radices.items[i] % radices.blocks, 0);
    }
    assert_int_equal(product, form.points);
    assert_in_range(radices.count, 2, MAX_RADICES);
    assert_in_range(radices.blocks, 1, form.has_clusters ? 8 : 1);
    assert_int_equal(radices.team_threads % radices.blocks, 0);
    assert_in_range(radices.teams * radices.team_threads / radices.blocks, 1, 1024);
    assert_in_range(radices.teams * form.points / radices.blocks, 1, form.is_double ? 4096 : 8192);
}

static void test_every_length_has_a_block(NO_STATE)
{
    for (int length = 1; length <= 20000; length++)
        for (int form = 0; form < 16; form++) {
            const bool is_real = form & 1, is_double = form & 2, by_columns = form & 4;
            const bool has_clusters = form & 8;
            const struct shape shape = {3, {BATCH, length, by_columns ? 8 : 1}};

            if ((by_columns || !has_clusters) &&
                chain_serves(&shape, 1, is_real, is_double, has_clusters))
                expect_a_block((struct transform_form){is_real ? length / 2 : length, is_double,
                                                       by_columns, has_clusters && !is_real,
                                                       length % 3, .is_stored = true});
        }
}

/* A transform and its inverse, along the second axis. */
static void compile_round_trip(enum dtype dtype, struct shape shape, enum chain_ending ending,
                               int oldest)
{
    const int architectures[] = {oldest, 120};
    const bool is_real = !dtype_is(dtype, KIND_COMPLEX);
    struct expr expr = dense_input(dtype, shape);
    const struct chain_work work = {&expr,         1,      shape.dims[1],
                                    shape.dims[1], ending, EXPR_ADD,
                                    BATCH,         16,     .out_strides = expr.inputs[0].strides};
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
    compile_round_trip(DTYPE_COMPLEX64, (struct shape){2, {BATCH, 8192}}, CHAIN_REDUCE_ALONG, 75);
    compile_round_trip(DTYPE_FLOAT32, (struct shape){2, {BATCH, 210}}, CHAIN_REDUCE_ACROSS, 75);
    compile_round_trip(DTYPE_FLOAT64, (struct shape){3, {2, 4096, 64}}, CHAIN_STORE, 75);
    compile_round_trip(DTYPE_COMPLEX64, (struct shape){3, {1, 2560, 64}}, CHAIN_REDUCE_ALONG, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_length_has_a_block),
        TEST(test_the_largest_blocks_and_every_ending_compile),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
