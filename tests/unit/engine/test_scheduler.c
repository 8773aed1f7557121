#include <unistd.h>

#include "engine/base/namespace.h"
#include "engine/run/scheduler.h"
#include "tests/unit/fixture.h"

enum { BUFFERS = 1024, WAITERS = 5 };
#define BUFFER_BYTES (FIXTURE_BUDGET_BYTES / BUFFERS / 2)

static struct name_space red, blue;

/* Fills half of the first device. */
static void create_buffers(struct pool *pool, struct buffer **buffers)
{
    struct error err;

    for (int i = 0; i < BUFFERS; i++) {
        pool->devices[0].ledger.reserved_bytes += BUFFER_BYTES;
        buffers[i] = buffer_create_on_device(&pool->devices[0], BUFFER_BYTES, &err);
        assert_non_null(buffers[i]);
    }
}

static int count_spilled(struct buffer **buffers)
{
    int count = 0;

    for (int i = 0; i < BUFFERS; i++)
        count += buffer_location(buffers[i]) < 0;
    return count;
}

static void release_buffers(struct buffer **buffers)
{
    for (int i = 0; i < BUFFERS; i++)
        buffer_release(buffers[i]);
}

static bool count_down(void *polls)
{
    return --*(int *)polls <= 0;
}

/* Reserves and releases, for a client that leaves when it is asked for the `polls`th time. */
static bool reserve(struct pool *pool, struct claim claim, int polls, struct error *err)
{
    const struct request request = {
        .caller = {&red}, .is_abandoned = count_down, .context = &polls};
    struct scheduler scheduler = {0};

    scheduler_init(&scheduler, pool, 0);
    claim.devices = 1;
    if (!scheduler_reserve(&scheduler, &claim, &request, err))
        return false;
    scheduler_release(&scheduler, &claim);
    return true;
}

static void test_the_oldest_idle_buffers_spill_and_no_more(void **state)
{
    struct buffer *buffers[BUFFERS], *inputs[2];
    struct error err;

    create_buffers(*state, buffers);
    inputs[0] = buffers[0];
    inputs[1] = buffers[5];
    const struct claim claim = {.bytes = {FIXTURE_BUDGET_BYTES / 2 + 10 * BUFFER_BYTES},
                                .inputs = inputs,
                                .input_count = 2};
    assert_true(reserve(*state, claim, BUFFERS, &err));
    for (int i = 0; i < BUFFERS; i++)
        assert_int_equal(buffer_location(buffers[i]), i < 12 && i != 0 && i != 5 ? -1 : 0);
    release_buffers(buffers);
}

static void test_moving_out_and_back_stops_for_a_cancelled_call(void **state)
{
    struct buffer *buffers[BUFFERS];
    const struct claim everything = {.bytes = {FIXTURE_BUDGET_BYTES}};
    const struct claim reading = {.inputs = buffers, .input_count = BUFFERS};
    struct error err;

    create_buffers(*state, buffers);
    assert_false(reserve(*state, everything, 7, &err));
    assert_int_equal(err.code, ERROR_CANCELLED);
    assert_int_equal(count_spilled(buffers), 7);
    assert_true(reserve(*state, everything, 2 * BUFFERS, &err));

    assert_false(reserve(*state, reading, 8, &err));
    assert_int_equal(err.code, ERROR_CANCELLED);
    assert_int_equal(count_spilled(buffers), BUFFERS - 7);
    assert_true(reserve(*state, reading, 2 * BUFFERS, &err));
    assert_int_equal(count_spilled(buffers), 0);
    release_buffers(buffers);
}

struct waiter {
    struct scheduler *scheduler;
    struct name_space *space;
    atomic_int *served;
    int position;
    pthread_t thread;
};

static void *wait_for_all_memory(void *context)
{
    struct waiter *waiter = context;
    struct claim claim = {.devices = 1, .bytes = {FIXTURE_BUDGET_BYTES}};
    struct error err;

    if (scheduler_reserve(waiter->scheduler, &claim, &(struct request){.caller = {waiter->space}},
                          &err)) {
        waiter->position = ++*waiter->served;
        scheduler_release(waiter->scheduler, &claim);
    }
    return NULL;
}

static int count_waiting(struct scheduler *scheduler)
{
    int count = 0;

    pthread_mutex_lock(&scheduler->pool->mutex);
    for (struct link *link = scheduler->waiting.next; link != &scheduler->waiting;
         link = link->next)
        count++;
    pthread_mutex_unlock(&scheduler->pool->mutex);
    return count;
}

static void test_namespaces_take_turns(void **state)
{
    struct scheduler scheduler = {0};
    struct claim held = {.devices = 1, .bytes = {1}};
    struct waiter waiters[WAITERS];
    atomic_int served = 0;
    struct error err;

    scheduler_init(&scheduler, *state, 600000);
    assert_true(scheduler_reserve(&scheduler, &held, &(struct request){.caller = {&red}}, &err));
    for (int i = 0; i < WAITERS; i++) {
        waiters[i] = (struct waiter){&scheduler, i < 3 ? &red : &blue, &served};
        assert_int_equal(pthread_create(&waiters[i].thread, NULL, wait_for_all_memory, &waiters[i]),
                         0);
        while (count_waiting(&scheduler) <= i)
            usleep(100);
    }
    scheduler_release(&scheduler, &held);
    for (int i = 0; i < WAITERS; i++)
        pthread_join(waiters[i].thread, NULL);
    for (int i = 0; i < WAITERS; i++)
        assert_int_equal(waiters[i].position, ((int[]){2, 4, 5, 1, 3})[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_the_oldest_idle_buffers_spill_and_no_more),
        POOL_TEST(test_moving_out_and_back_stops_for_a_cancelled_call),
        POOL_TEST(test_namespaces_take_turns),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
