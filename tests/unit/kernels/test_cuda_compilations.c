/* How compilations share their threads. The compiler is a stand-in that waits to be let go. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cuda/runtime/compilation.h"
#include "kernels/cuda/runtime/kernel_cache.h"
#include "tests/unit/cuda_fixture.h"

enum { KEY_COUNT = COMPILATION_MAX_THREADS + 8, PATIENCE_US = 60000000, GLANCE_US = 200000 };

static const struct family family = {"none.cuh"};
static sem_t has_begun, may_end[KEY_COUNT];
static atomic_int build_counts[KEY_COUNT], latest_key;
static atomic_bool builds_fail;
static struct kernel *kernels[KEY_COUNT];
static struct error err;

void *gated_build(const struct variant *variant, int architecture,
                  struct error *error) __asm__("__wrap_compiler_build");

void *gated_build(const struct variant *variant, int architecture, struct error *error)
{
    const int key = variant->settings[0];

    build_counts[key]++;
    latest_key = key;
    sem_post(&has_begun);
    sem_wait(&may_end[key]);
    sem_post(&may_end[key]);
    if (!builds_fail)
        return strdup("\177ELF");
    error_record(error, ERROR_INTERNAL, NULL, "no kernel %d for sm_%d", key, architecture);
    return NULL;
}

static int open_gated(void **state)
{
    builds_fail = false;
    sem_init(&has_begun, 0, 0);
    for (int key = 0; key < KEY_COUNT; key++) {
        sem_init(&may_end[key], 0, 0);
        build_counts[key] = 0;
    }
    return set_up(state);
}

static void release(int key)
{
    kernel_release(kernels[key]);
    kernels[key] = NULL;
}

static int close_gated(void **state)
{
    for (int key = 0; key < KEY_COUNT; key++) {
        release(key);
        sem_post(&may_end[key]);
    }
    return tear_down(state);
}

static struct variant variant_of(int key)
{
    return (struct variant){&family, {(uint16_t)key}};
}

static void acquire(int key)
{
    const struct variant variant = variant_of(key);

    kernels[key] = kernel_acquire(device.kernels, &variant, &err);
    assert_non_null(kernels[key]);
}

static bool another_begins(int64_t within_us)
{
    const struct timespec until = timespec_from_us(realtime_ms() * 1000 + within_us);

    return sem_timedwait(&has_begun, &until) == 0;
}

static enum launch_state finish(int key)
{
    sem_post(&may_end[key]);
    return kernel_await(kernels[key], monotonic_us() + PATIENCE_US, &err);
}

/* Occupies every thread with one of the first keys, and returns how many that takes. */
static int occupy_threads(void)
{
    const int count = compilations_thread_limit();

    for (int key = 0; key < count; key++) {
        acquire(key);
        assert_true(another_begins(PATIENCE_US));
    }
    return count;
}

/* Frees one thread, and returns the key that it turns to. */
static int next_after(int key)
{
    assert_int_equal(finish(key), LAUNCH_READY);
    assert_true(another_begins(PATIENCE_US));
    return latest_key;
}

static void test_kernels_compile_side_by_side_up_to_a_limit(NO_STATE)
{
    const int count = occupy_threads();

    assert_in_range(count, 2, COMPILATION_MAX_THREADS);
    acquire(count);
    assert_false(another_begins(GLANCE_US));
    assert_int_equal(next_after(0), count);
}

static void test_a_wait_ends_in_time(NO_STATE)
{
    acquire(0);
    assert_int_equal(kernel_await(kernels[0], monotonic_us() + 1000, &err), LAUNCH_PENDING);
    assert_int_equal(finish(0), LAUNCH_READY);
    assert_int_equal(kernel_await(kernels[0], 0, &err), LAUNCH_READY);
    assert_int_equal(load_count, 1);
}

static void test_awaited_kernels_go_first_and_then_the_newest(NO_STATE)
{
    const int first = occupy_threads();

    for (int i = 0; i < 4; i++)
        acquire(first + i);
    assert_int_equal(kernel_await(kernels[first + 2], 0, &err), LAUNCH_PENDING);
    assert_int_equal(kernel_await(kernels[first + 1], 0, &err), LAUNCH_PENDING);
    assert_int_equal(kernel_await(kernels[first + 2], 0, &err), LAUNCH_PENDING);
    assert_int_equal(next_after(0), first + 2);
    assert_int_equal(next_after(first + 2), first + 1);
    assert_int_equal(next_after(first + 1), first + 3);
    assert_int_equal(next_after(first + 3), first);
}

static void test_an_abandoned_kernel_is_not_compiled(NO_STATE)
{
    const int first = occupy_threads();

    acquire(first);
    acquire(first + 1);
    release(first + 1);
    assert_int_equal(next_after(0), first);
    assert_int_equal(finish(first), LAUNCH_READY);
    assert_false(another_begins(GLANCE_US));
}

static void test_a_retry_joins_the_compilation_that_it_left(NO_STATE)
{
    acquire(0);
    assert_true(another_begins(PATIENCE_US));
    release(0);
    acquire(0);
    assert_int_equal(finish(0), LAUNCH_READY);
    assert_int_equal(build_counts[0], 1);
}

static void test_devices_of_one_architecture_share_a_compilation(NO_STATE)
{
    const struct variant variant = variant_of(0);
    const void *cubins[2];

    acquire(0);
    struct compilation *same = compilation_start(&variant, 90, &err);
    struct compilation *other = compilation_start(&variant, 80, &err);
    const bool ok = finish(0) == LAUNCH_READY &&
                    compilation_await(same, INT64_MAX, &cubins[0], &err) &&
                    compilation_await(other, INT64_MAX, &cubins[1], &err) && cubins[0] != cubins[1];
    compilation_release(same);
    compilation_release(other);
    assert_true(ok);
    assert_int_equal(build_counts[0], 2);
}

static void test_a_failure_is_reported_and_then_forgotten(NO_STATE)
{
    builds_fail = true;
    acquire(3);
    assert_int_equal(finish(3), LAUNCH_FAILED);
    assert_int_equal(err.code, ERROR_INTERNAL);
    assert_string_equal(err.message, "no kernel 3 for sm_90");
    release(3);
    builds_fail = false;
    acquire(3);
    assert_int_equal(finish(3), LAUNCH_READY);
}

/* Every third kernel is given up without a wait. Returns non-NULL if the others were ready. */
static void *use_many(void *seed)
{
    struct error error;
    bool ok = true;

    for (int i = 0; i < 2000; i++) {
        const struct variant variant = variant_of((i / 2 + *(int *)seed) % 5);
        struct kernel *kernel = kernel_acquire(device.kernels, &variant, &error);

        ok =
            ok && kernel && (i % 3 == 0 || kernel_await(kernel, INT64_MAX, &error) == LAUNCH_READY);
        kernel_release(kernel);
    }
    return ok ? seed : NULL;
}

static void test_racing_threads_all_get_their_kernels(NO_STATE)
{
    int seeds[] = {0, 0, 1, 3}, success_count = 0;
    pthread_t threads[COUNT_OF(seeds)];

    for (int key = 0; key < KEY_COUNT; key++)
        sem_post(&may_end[key]);
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, use_many, &seeds[i]), 0);
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        void *result;

        pthread_join(threads[i], &result);
        success_count += result != NULL;
    }
    assert_int_equal(success_count, COUNT_OF(seeds));
}

#define GATED_TEST(function) cmocka_unit_test_setup_teardown(function, open_gated, close_gated)

int main(void)
{
    const struct CMUnitTest tests[] = {
        GATED_TEST(test_kernels_compile_side_by_side_up_to_a_limit),
        GATED_TEST(test_a_wait_ends_in_time),
        GATED_TEST(test_awaited_kernels_go_first_and_then_the_newest),
        GATED_TEST(test_an_abandoned_kernel_is_not_compiled),
        GATED_TEST(test_a_retry_joins_the_compilation_that_it_left),
        GATED_TEST(test_devices_of_one_architecture_share_a_compilation),
        GATED_TEST(test_a_failure_is_reported_and_then_forgotten),
        GATED_TEST(test_racing_threads_all_get_their_kernels),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
