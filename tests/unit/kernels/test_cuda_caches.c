/* The caches of compiled kernels, in memory and on disk. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/util.h"
#include "kernels/cuda/runtime/disk_cache.h"
#include "tests/unit/cuda_fixture.h"

static bool prepare_copy(struct launch *launch, enum dtype dtype, int64_t length)
{
    const struct expr expr = dense_input(dtype, (struct shape){1, {length}});
    const struct map_work work = dense_map(&expr);
    struct error err;

    *launch = (struct launch){.device = &device};
    return cuda_backend.kernels[KERNEL_MAP](launch, &work, &err) && await_launch(launch, &err);
}

static void use_copy(enum dtype dtype, int64_t length, int expected_loads)
{
    struct launch launch;

    assert_true(prepare_copy(&launch, dtype, length));
    cuda_backend.launch_release(&launch);
    assert_int_equal(load_count, expected_loads);
}

static void test_the_least_recently_used_kernel_leaves(NO_STATE)
{
    use_copy(DTYPE_INT8, 5, 1);
    use_copy(DTYPE_INT16, 5, 2);
    use_copy(DTYPE_INT8, 77, 2);
    use_copy(DTYPE_INT32, 5, 3);
    use_copy(DTYPE_INT8, 5, 3);
    use_copy(DTYPE_INT16, 5, 4);
    assert_int_equal(unload_count, 2);
}

static void test_kernels_in_use_stay(NO_STATE)
{
    struct launch launches[CAPACITY + 1];

    for (int i = 0; i <= CAPACITY; i++)
        assert_true(prepare_copy(&launches[i], DTYPE_INT8 + i, 5));
    assert_int_equal(unload_count, 0);
    for (int i = 0; i <= CAPACITY; i++)
        cuda_backend.launch_release(&launches[i]);
}

static void test_a_failed_load_is_tried_again(NO_STATE)
{
    struct launch launch;

    loads_fail = true;
    assert_false(prepare_copy(&launch, DTYPE_INT8, 5));
    cuda_backend.launch_release(&launch);
    loads_fail = false;
    use_copy(DTYPE_INT8, 5, 1);
}

static void *prepare_in_thread(void *launch)
{
    return prepare_copy(launch, DTYPE_INT8, 5) ? launch : NULL;
}

static void test_threads_that_miss_together_compile_once(NO_STATE)
{
    enum { THREAD_COUNT = 4 };
    struct launch launches[THREAD_COUNT];
    pthread_t threads[THREAD_COUNT];

    for (int i = 0; i < THREAD_COUNT; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, prepare_in_thread, &launches[i]), 0);
    for (int i = 0; i < THREAD_COUNT; i++) {
        void *prepared;

        pthread_join(threads[i], &prepared);
        assert_non_null(prepared);
        cuda_backend.launch_release(prepared);
    }
    assert_int_equal(load_count, 1);
}

static int damage(int directory, const char *name, int flags)
{
    const int file = openat(directory, name, O_WRONLY | flags);

    return file < 0 || write(file, "?", 1) != 1 || close(file);
}

static void test_the_disk_cache_returns_only_what_was_written(NO_STATE)
{
    assert_null(disk_cache_read("key"));
    disk_cache_write("key", "value", sizeof "value");
    char *value = disk_cache_read("key");
    assert_string_equal(value, "value");
    free(value);
    assert_null(disk_cache_read("other"));
    assert_int_equal(for_each_cached_file(damage), 1);
    assert_null(disk_cache_read("key"));
}

static void test_kernels_compile_without_a_disk_cache(NO_STATE)
{
    setenv("ARRAYD_KERNEL_CACHE", "/dev/null/kernels", 1);
    use_copy(DTYPE_INT8, 5, 1);
    setenv("ARRAYD_KERNEL_CACHE", "", 1);
    use_copy(DTYPE_INT16, 5, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_the_least_recently_used_kernel_leaves),
        TEST(test_kernels_in_use_stay),
        TEST(test_a_failed_load_is_tried_again),
        TEST(test_threads_that_miss_together_compile_once),
        TEST(test_the_disk_cache_returns_only_what_was_written),
        TEST(test_kernels_compile_without_a_disk_cache),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
