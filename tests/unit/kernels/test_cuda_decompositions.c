/* The kernels that decompose small matrices compile, in each of their forms. */
#include "tests/unit/cuda_fixture.h"

static void prepare(enum decomposition_kind kind, enum dtype dtype, int rows, int columns,
                    int vector_count)
{
    const struct decomposition_work work = {kind, dtype, 1000, rows, columns, vector_count};
    struct launch launch = {.device = &device};
    struct error err;

    if (!cuda_backend.kernels[KERNEL_DECOMPOSE](&launch, &work, &err) ||
        !await_launch(&launch, &err))
        fail_msg("kind %d, %s, %d by %d: %s", kind, dtype_name(dtype), rows, columns, err.message);
    assert_non_null(launch.kernel);
    assert_false(launch.is_unrecordable);
    cuda_backend.launch_release(&launch);
}

static void test_one_thread_for_each_matrix(NO_STATE)
{
    for (enum decomposition_kind kind = DECOMPOSITION_EIGH; kind <= DECOMPOSITION_SVD; kind++)
        prepare(kind, DTYPE_FLOAT32, 3, 3, kind % 2 ? 0 : 3);
}

static void test_teams(NO_STATE)
{
    for (enum decomposition_kind kind = DECOMPOSITION_EIGH; kind <= DECOMPOSITION_SVD; kind++)
        prepare(kind, DTYPE_COMPLEX128, kind == DECOMPOSITION_QR ? 100 : 20, 20, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(test_one_thread_for_each_matrix), TEST(test_teams)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
