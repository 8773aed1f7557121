#include <string.h>

#include "core/device/fft_cache.h"
#include "tests/unit/fixture.h"

enum { ON_0 = 1, ON_1 = 2, ON_2 = 4 };

/* The plan of a complex transform that has a part on each of a set of devices. */
static struct fft_plan *acquire(struct pool *pool, int64_t length, unsigned devices,
                                bool unobserved, bool *hit)
{
    const struct fft_layout layout = {FFT_COMPLEX, .rank = 1, .lengths = {length}, .batch = 1};
    struct fft_part parts[FIXTURE_DEVICES];
    struct fft_request request;
    struct error err;

    memset(&request, 0, sizeof request);
    request.parts = parts;
    request.key.shape.ndim = 1;
    request.key.shape.dims[0] = length;
    for (int i = 0; i < FIXTURE_DEVICES; i++)
        if (devices >> i & 1) {
            request.key.devices[request.key.device_count++] = (int8_t)i;
            parts[request.part_count++] = (struct fft_part){&pool->devices[i], layout};
        }
    return fft_plan_acquire(pool, &request, unobserved, hit, &err);
}

/* Returns whether it was a hit. */
static bool use(struct pool *pool, int64_t length, unsigned devices)
{
    bool hit;

    fft_plan_release(acquire(pool, length, devices, false, &hit));
    return hit;
}

static void add_digit(const struct fft_cache_entry *slot, void *digits)
{
    *(int64_t *)digits = *(int64_t *)digits * 10 + slot->plan->key.shape.dims[0];
}

/* The lengths of a device's plans as the digits of a number, most recent first. */
static int64_t cached(struct pool *pool, int device)
{
    int64_t digits = 0;

    fft_cache_visit(&pool->devices[device], add_digit, &digits);
    return digits;
}

static void limit_count(struct pool *pool, int device, int64_t count)
{
    fft_cache_configure(&pool->devices[device], &count, NULL);
}

static void test_a_plan_for_one_call_is_not_charged_while_it_waits(void **state)
{
    struct pool *pool = *state;
    bool hit;

    limit_count(pool, 0, 0);
    struct fft_plan *plan = acquire(pool, 8, 1, false, &hit);
    assert_false(plan->charged);
    assert_int_equal(pool->devices[0].ledger.plan_bytes, 0);
    fft_plan_release(plan);
}

static void test_the_least_recently_used_plan_goes_first(void **state)
{
    struct pool *pool = *state;

    limit_count(pool, 0, 3);
    for (int length = 2; length <= 4; length++)
        assert_false(use(pool, length, ON_0));
    assert_true(use(pool, 2, ON_0));
    assert_false(use(pool, 5, ON_0));
    assert_int_equal(cached(pool, 0), 524);
    assert_int_equal(pool->devices[0].fft_cache.hits, 1);
    assert_int_equal(pool->devices[0].fft_cache.misses, 4);

    limit_count(pool, 0, 1);
    assert_int_equal(cached(pool, 0), 5);
    limit_count(pool, 0, 0);
    assert_false(use(pool, 5, ON_0));
    assert_int_equal(cached(pool, 0), 0);
}

static void test_a_plan_over_the_byte_limit_evicts_nothing(void **state)
{
    struct pool *pool = *state;

    use(pool, 2, ON_0);
    use(pool, 3, ON_0);
    const int64_t held_bytes = pool->devices[0].fft_cache.bytes;
    assert_int_equal(device_ledger(pool->devices).plan_bytes, held_bytes);
    fft_cache_configure(pool->devices, NULL, &held_bytes);
    use(pool, 4096, ON_0);
    assert_int_equal(cached(pool, 0), 32);
    assert_int_equal(device_ledger(pool->devices).plan_bytes, held_bytes);
    use(pool, 4, ON_0);
    assert_int_equal(cached(pool, 0), 4);
}

static void test_a_plan_beyond_any_memory_is_made_but_not_charged(void **state)
{
    bool hit;
    struct fft_plan *plan = acquire(*state, INT64_C(1) << 42, ON_0, false, &hit);

    assert_false(plan->charged);
    assert_int_equal(cached(*state, 0), 0);
    fft_plan_release(plan);
}

static void test_a_shared_plan_is_refreshed_and_evicted_everywhere(void **state)
{
    struct pool *pool = *state;

    use(pool, 8, ON_0 | ON_1);
    use(pool, 2, ON_0);
    use(pool, 3, ON_1);
    assert_true(use(pool, 8, ON_0 | ON_1));
    assert_int_equal(cached(pool, 0), 82);
    assert_int_equal(cached(pool, 1), 83);
    assert_int_equal(cached(pool, 2), 0);

    fft_cache_clear(&pool->devices[1]);
    assert_int_equal(cached(pool, 0), 2);
    assert_int_equal(device_ledger(&pool->devices[1]).plan_bytes, 0);
}

static void test_one_member_without_room_keeps_a_shared_plan_out(void **state)
{
    limit_count(*state, 2, 0);
    use(*state, 8, ON_0 | ON_2);
    assert_int_equal(cached(*state, 0), 0);
}

static void test_an_evicted_plan_lives_until_its_call_ends(void **state)
{
    struct pool *pool = *state;
    bool hit;
    struct fft_plan *plan = acquire(pool, 8, ON_0 | ON_1, false, &hit);

    fft_cache_clear(pool->devices);
    assert_int_equal(cached(pool, 1), 0);
    assert_true(device_ledger(&pool->devices[1]).plan_bytes > 0);
    fft_plan_release(plan);
    assert_int_equal(device_ledger(&pool->devices[1]).plan_bytes, 0);
}

static void test_only_idle_plans_are_dropped_for_memory(void **state)
{
    struct pool *pool = *state;
    bool hit;
    struct fft_plan *busy = acquire(pool, 2, ON_0, false, &hit);

    use(pool, 3, ON_0);
    assert_true(fft_cache_drop_idle(pool->devices));
    assert_false(fft_cache_drop_idle(pool->devices));
    assert_int_equal(cached(pool, 0), 2);
    fft_plan_release(busy);
}

static void test_an_unobserved_request_changes_nothing(void **state)
{
    struct pool *pool = *state;
    bool hit;

    use(pool, 2, ON_0);
    use(pool, 3, ON_0);
    fft_plan_release(acquire(pool, 2, ON_0, true, &hit));
    assert_true(hit);
    fft_plan_release(acquire(pool, 4, ON_0, true, &hit));
    assert_int_equal(cached(pool, 0), 32);
    assert_int_equal(pool->devices[0].fft_cache.hits, 0);
    assert_int_equal(pool->devices[0].fft_cache.misses, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_a_plan_for_one_call_is_not_charged_while_it_waits),
        POOL_TEST(test_the_least_recently_used_plan_goes_first),
        POOL_TEST(test_a_plan_over_the_byte_limit_evicts_nothing),
        POOL_TEST(test_a_plan_beyond_any_memory_is_made_but_not_charged),
        POOL_TEST(test_a_shared_plan_is_refreshed_and_evicted_everywhere),
        POOL_TEST(test_one_member_without_room_keeps_a_shared_plan_out),
        POOL_TEST(test_an_evicted_plan_lives_until_its_call_ends),
        POOL_TEST(test_only_idle_plans_are_dropped_for_memory),
        POOL_TEST(test_an_unobserved_request_changes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
