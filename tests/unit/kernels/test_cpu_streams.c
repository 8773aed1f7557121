/* Strict mode has to punish a missing wait, or the service tests prove nothing about ordering. */
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/cpu_backend.h"
#include "tests/unit/fixture.h"

#define POISON "\xff\xff\xff\xff"
enum { WORD_BYTES = 4 };

static struct error err;

/* Enqueues a copy of four characters, through the mailbox, and returns where they will land. */
static char *upload(struct device *device, struct backend_stream *stream, size_t place,
                    const char *word)
{
    char *from = device->lanes->tray->staging + place * WORD_BYTES;
    char *to = device->ring[0].data + place * WORD_BYTES;
    const struct copy_work work = copy_flat(to, from, WORD_BYTES);

    memcpy(from, word, WORD_BYTES);
    assert_true(cpu_backend.copy(stream, &work, &err));
    return to;
}

static void test_a_copy_waits_for_its_own_stream(void **state)
{
    struct device *device = ((struct pool *)*state)->devices;
    const char *word = upload(device, device->upload, 0, "data");

    assert_true(cpu_backend.stream_sync(device->lanes->stream, &err));
    assert_memory_equal(word, POISON, WORD_BYTES);
    assert_true(cpu_backend.stream_sync(device->upload, &err));
    assert_memory_equal(word, "data", WORD_BYTES);
}

static void test_an_event_covers_only_what_came_before_it(void **state)
{
    struct device *device = ((struct pool *)*state)->devices;
    const char *early = upload(device, device->upload, 0, "soon");

    assert_true(cpu_backend.event_sync(device->lanes->handover, &err));
    assert_true(cpu_backend.event_record(device->lanes->handover, device->upload, &err));
    const char *late = upload(device, device->upload, 1, "late");
    assert_memory_equal(early, POISON, WORD_BYTES);
    assert_true(cpu_backend.stream_wait(device->lanes->stream, device->lanes->handover, &err));
    assert_true(cpu_backend.stream_sync(device->lanes->stream, &err));
    assert_memory_equal(early, "soon", WORD_BYTES);
    assert_memory_equal(late, POISON, WORD_BYTES);
}

static void test_a_kernel_follows_earlier_copies_but_preparing_does_not(void **state)
{
    struct device *device = ((struct pool *)*state)->devices;
    const struct matrices a = {
        upload(device, device->lanes->stream, 0, "abcd"), DTYPE_UINT8, 1, 2, 2, 4, 2};
    struct launch launch = {.device = device->handle};

    assert_true(cpu_backend.kernels[KERNEL_TRANSPOSE](&launch, &a, &err));
    assert_memory_equal(a.data, POISON, WORD_BYTES);
    launch.stream = device->lanes->stream;
    assert_true(cpu_backend.kernels[KERNEL_TRANSPOSE](&launch, &a, &err));
    assert_memory_equal(a.data, "acbd", WORD_BYTES);
}

static void test_a_free_follows_earlier_copies(void **state)
{
    struct device *device = ((struct pool *)*state)->devices;
    char *data = cpu_backend.alloc(device->lanes->stream, WORD_BYTES, &err);
    const struct copy_work work = copy_flat(device->lanes->tray->staging, data, WORD_BYTES);

    assert_int_equal((uintptr_t)data % 256, 0);
    assert_memory_equal(data, POISON, WORD_BYTES);
    assert_true(cpu_backend.stream_sync(device->lanes->stream, &err));
    memset(data, 'k', WORD_BYTES);
    assert_true(cpu_backend.copy(device->lanes->stream, &work, &err));
    cpu_backend.free(device->lanes->stream, data, WORD_BYTES);
    assert_true(cpu_backend.stream_sync(device->lanes->stream, &err));
    assert_memory_equal(device->lanes->tray->staging, "kkkk", WORD_BYTES);
}

static void test_a_write_that_overtakes_its_allocation_is_lost(void **state)
{
    struct device *device = ((struct pool *)*state)->devices;
    char *data = cpu_backend.alloc(device->upload, WORD_BYTES, &err);
    const struct copy_work work = copy_flat(data, "data", WORD_BYTES);

    assert_true(cpu_backend.copy(device->lanes->stream, &work, &err));
    assert_true(cpu_backend.stream_sync(device->upload, &err));
    assert_memory_equal(data, POISON, WORD_BYTES);
    cpu_backend.free(device->lanes->stream, data, WORD_BYTES);
}

static void test_ordinary_memory_is_copied_at_once_and_in_order(void **state)
{
    struct device *device = ((struct pool *)*state)->devices;
    char rows[] = "......";
    const struct copy_work pitched = {rows, upload(device, device->upload, 0, "abcd"), 2, 2, 3, 2};

    assert_true(cpu_backend.copy(device->upload, &pitched, &err));
    assert_string_equal(rows, "ab.cd.");
}

static void test_nothing_is_deferred_outside_strict_mode(void **state)
{
    struct device *device = ((struct pool *)*state)->devices;
    struct device_facts facts;

    unsetenv("ARRAYD_CPU_STRICT");
    struct backend_device *relaxed = cpu_backend.open(0, &facts, &err);
    struct backend_stream *stream = cpu_backend.stream_create(relaxed, false, &err);
    assert_memory_equal(upload(device, stream, 0, "data"), "data", WORD_BYTES);
    cpu_backend.stream_destroy(stream);
    cpu_backend.close(relaxed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_a_copy_waits_for_its_own_stream),
        POOL_TEST(test_an_event_covers_only_what_came_before_it),
        POOL_TEST(test_a_kernel_follows_earlier_copies_but_preparing_does_not),
        POOL_TEST(test_a_free_follows_earlier_copies),
        POOL_TEST(test_a_write_that_overtakes_its_allocation_is_lost),
        POOL_TEST(test_ordinary_memory_is_copied_at_once_and_in_order),
        POOL_TEST(test_nothing_is_deferred_outside_strict_mode),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
