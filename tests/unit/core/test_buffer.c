#include <stdlib.h>
#include <string.h>

#include "core/device/buffer.h"
#include "tests/unit/fixture.h"

/* Reserves and allocates as the engine would. */
static struct buffer *create_on_device(struct device *device, size_t size_bytes)
{
    struct error err;

    device->ledger.reserved_bytes += size_bytes;
    return buffer_create_on_device(device, size_bytes, &err);
}

static void test_memory_is_charged_until_the_last_reference_goes(void **state)
{
    struct device *device = &((struct pool *)*state)->devices[1];
    struct buffer *buffer = create_on_device(device, 1000);

    assert_int_equal(device_ledger(device).reserved_bytes, 0);
    buffer_release(buffer_retain(buffer));
    assert_int_equal(device_ledger(device).array_bytes, 1000);
    buffer_release(buffer);
    assert_int_equal(device_ledger(device).array_bytes, 0);
}

static void test_the_host_budget_refuses_with_the_sizes(void **state)
{
    struct error err;
    struct buffer *most = buffer_create_host(*state, FIXTURE_BUDGET_BYTES - 10, PLACE_HEAP, &err);

    assert_null(buffer_create_host(*state, 11, PLACE_PAGE_LOCKED, &err));
    assert_int_equal(err.code, ERROR_OUT_OF_MEMORY);
    assert_string_equal(err.details[0].key, "needed_bytes");
    assert_int_equal(err.details[0].value, 11);
    assert_int_equal(err.details[1].value, 10);
    assert_null(buffer_create_host(*state, SIZE_MAX, PLACE_HEAP, &err));

    struct buffer *rest = buffer_create_host(*state, 10, PLACE_PAGE_LOCKED, &err);
    assert_non_null(rest);
    buffer_release(rest);
    buffer_release(most);
}

static void test_reading_makes_a_buffer_the_last_to_be_spilled(void **state)
{
    struct device *device = ((struct pool *)*state)->devices;
    struct buffer *older = create_on_device(device, 8), *newer = create_on_device(device, 8);
    struct error err;

    assert_ptr_equal(device->buffers.next, &older->link);
    assert_true(buffer_read(older, 0, &(char){0}, 1, &err));
    assert_ptr_equal(device->buffers.next, &newer->link);
    buffer_release(older);
    buffer_release(newer);
}

enum { THREADS = 4 };

struct trip {
    pthread_t thread;
    struct buffer *buffer;
    uint32_t seed;
    bool intact;
};

static void *make_round_trip(void *context)
{
    struct trip *trip = context;
    const size_t size_bytes = trip->buffer->size_bytes, split = 12345;
    uint32_t *sent = malloc(size_bytes);
    struct buffer *received = NULL;
    struct error err;

    for (size_t i = 0; i < size_bytes / sizeof *sent; i++)
        sent[i] = (uint32_t)i * THREADS + trip->seed;
    if (buffer_write(trip->buffer, split, (char *)sent + split, size_bytes - split, &err) &&
        buffer_write(trip->buffer, 0, sent, split, &err) &&
        buffer_finish_writes(trip->buffer, &err))
        received = buffer_to_host(trip->buffer, &err);
    trip->intact = received && memcmp(sent, received->data, size_bytes) == 0;
    buffer_release(received);
    free(sent);
    return NULL;
}

static void test_threads_share_the_ring_without_mixing_their_data(void **state)
{
    const size_t size_bytes = RING_CHUNKS * RING_CHUNK_BYTES * 3 / 8 + 100;
    struct trip trips[THREADS];

    for (int i = 0; i < THREADS; i++)
        trips[i] = (struct trip){
            .buffer = create_on_device(((struct pool *)*state)->devices, size_bytes), .seed = i};
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&trips[i].thread, NULL, make_round_trip, &trips[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(trips[i].thread, NULL);
        buffer_release(trips[i].buffer);
    }
    for (int i = 0; i < THREADS; i++)
        assert_true(trips[i].intact);
}

static void test_an_abandoned_upload_ends_before_its_memory_is_freed(void **state)
{
    struct device *device = ((struct pool *)*state)->devices;
    struct buffer *abandoned = create_on_device(device, 4);
    struct error err;

    assert_true(buffer_write(abandoned, 0, "late", 4, &err));
    buffer_release(abandoned);
    struct buffer *next = create_on_device(device, 4);
    assert_true(device->backend->stream_sync(device->upload, &err));
    assert_memory_not_equal(next->data, "late", 4);
    buffer_release(next);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_memory_is_charged_until_the_last_reference_goes),
        POOL_TEST(test_the_host_budget_refuses_with_the_sizes),
        POOL_TEST(test_reading_makes_a_buffer_the_last_to_be_spilled),
        POOL_TEST(test_threads_share_the_ring_without_mixing_their_data),
        POOL_TEST(test_an_abandoned_upload_ends_before_its_memory_is_freed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
