/* A kind of kernel that a backend leaves out of its table would be `unsupported` there. */
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cuda/cuda_backend.h"
#include "tests/unit/unit.h"

static void test_the_backend_has_every_kernel(void **state)
{
    const struct backend *backend = *state;

    for (enum kernel_kind kind = 0; kind < KERNEL_COUNT; kind++)
        if (!backend->kernels[kind])
            fail_msg("the %s backend has no %s kernel", backend->name, kernel_name(kind));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_the_backend_has_every_kernel, (void *)&cpu_backend),
#ifdef HAVE_CUDA
        cmocka_unit_test_prestate(test_the_backend_has_every_kernel, (void *)&cuda_backend),
#endif
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
