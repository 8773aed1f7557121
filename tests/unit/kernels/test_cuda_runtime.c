#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cuda/runtime/compiler.h"
#include "kernels/cuda/runtime/disposal.h"
#include "kernels/cuda/runtime/kernel_cache.h"
#include "tests/unit/cuda_fixture.h"

static void test_errors_that_last_are_a_lost_device(NO_STATE)
{
    const cudaError_t lasting[] = {cudaErrorIllegalAddress, cudaErrorMpsClientTerminated,
                                   cudaErrorTensorMemoryLeak, cudaErrorExternalDevice};
    struct error err;

    for (size_t i = 0; i < COUNT_OF(lasting); i++) {
        assert_false(cuda_check(lasting[i], "go on", &err));
        assert_int_equal(err.code, ERROR_DEVICE_LOST);
    }
    assert_false(cuda_check(cudaErrorInvalidValue, "go on", &err));
    assert_int_equal(err.code, ERROR_INTERNAL);
}

static void test_an_architecture_after_nvrtcs_gets_ptx(NO_STATE)
{
    const struct expr expr = dense_input(DTYPE_FLOAT32, (struct shape){1, {LARGE}});
    const struct map_work work = dense_map(&expr);
    struct launch launch = {&device};
    struct error err;

    assert_true(cuda_backend.kernels[KERNEL_MAP](&launch, &work, &err));
    char *code = compiler_build(kernel_variant(launch.kernel), 990, &err);
    cuda_backend.launch_release(&launch);
    assert_non_null(code);
    assert_non_null(strstr(code, ".target sm_1"));
    free(code);
}

static void count(void *disposed)
{
    ++*(int *)disposed;
}

static void test_disposals_wait_for_the_last_hold(NO_STATE)
{
    int disposed = 0;

    disposal_submit(count, &disposed);
    assert_int_equal(disposed, 1);
    disposal_hold();
    disposal_hold();
    disposal_submit(count, &disposed);
    disposal_submit(count, &disposed);
    disposal_release();
    assert_int_equal(disposed, 1);
    disposal_release();
    assert_int_equal(disposed, 3);
}

static void test_queued_disposals_cannot_hide_much_memory(NO_STATE)
{
    int disposed = 0;

    disposal_hold();
    disposal_make_room(GIB);
    disposal_submit(count, &disposed);
    disposal_make_room(200 * MIB);
    assert_int_equal(disposed, 0);
    disposal_make_room(200 * MIB);
    assert_int_equal(disposed, 1);
    disposal_release();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_errors_that_last_are_a_lost_device),
        TEST(test_an_architecture_after_nvrtcs_gets_ptx),
        cmocka_unit_test(test_disposals_wait_for_the_last_hold),
        cmocka_unit_test(test_queued_disposals_cannot_hide_much_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
