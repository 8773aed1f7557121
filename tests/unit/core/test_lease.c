#include <sched.h>

#include "core/device/lease.h"
#include "tests/unit/unit.h"

enum { THREADS = 8 };

struct contender {
    pthread_t thread;
    struct lease *lease;
    struct lease_claim claim;
    int *turns_taken; /* guarded by the lease */
    int turn;
};

static void *take_a_turn(void *context)
{
    struct contender *contender = context;

    lease_take(contender->lease, &contender->claim);
    contender->turn = (*contender->turns_taken)++;
    lease_return(contender->lease);
    return NULL;
}

static int count_waiters(struct lease *lease)
{
    int count = 0;

    pthread_mutex_lock(&lease->mutex);
    for (const struct link *link = lease->waiters.next; link != &lease->waiters; link = link->next)
        count++;
    pthread_mutex_unlock(&lease->mutex);
    return count;
}

/* Returns once every contender waits, in order, for the lease, which the caller holds. */
static void line_up(struct contender *contenders, int count, struct lease *lease, int *turns_taken)
{
    for (int i = 0; i < count; i++) {
        contenders[i].lease = lease;
        contenders[i].turns_taken = turns_taken;
        assert_int_equal(pthread_create(&contenders[i].thread, NULL, take_a_turn, &contenders[i]),
                         0);
        while (count_waiters(lease) <= i)
            sched_yield();
    }
    assert_int_equal(*turns_taken, 0);
}

static void test_waiters_go_in_order_and_before_a_returning_holder(NO_STATE)
{
    struct contender contenders[THREADS];
    struct lease lease;
    int turns_taken = 0;
    int64_t account_us = 0;
    const struct lease_claim claim = {&account_us};

    lease_init(&lease);
    lease_take(&lease, &claim);
    for (int i = 0; i < THREADS; i++)
        contenders[i].claim = claim;
    line_up(contenders, THREADS, &lease, &turns_taken);
    lease_return(&lease);
    lease_take(&lease, &claim);
    const int turns_before_mine = turns_taken;
    lease_return(&lease);

    for (int i = 0; i < THREADS; i++)
        pthread_join(contenders[i].thread, NULL);
    assert_int_equal(turns_before_mine, THREADS);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(contenders[i].turn, i);
    assert_null(lease.holder);
    lease_destroy(&lease);
}

static void test_another_account_goes_before_a_backlog(NO_STATE)
{
    struct contender contenders[THREADS];
    struct lease lease;
    int turns_taken = 0;
    int64_t busy_us = 1000000, idle_us = 0;

    lease_init(&lease);
    lease_take(&lease, &(struct lease_claim){&busy_us});
    for (int i = 0; i < THREADS; i++)
        contenders[i].claim = (struct lease_claim){i == THREADS - 1 ? &idle_us : &busy_us};
    line_up(contenders, THREADS, &lease, &turns_taken);
    lease_return(&lease);

    for (int i = 0; i < THREADS; i++)
        pthread_join(contenders[i].thread, NULL);
    assert_int_equal(contenders[THREADS - 1].turn, 0);
    assert_true(idle_us > 1000000); /* it had saved no credit */
    lease_destroy(&lease);
}

static bool stop_waiting(void *context)
{
    (void)context;
    return false;
}

static void test_a_waiter_can_give_up(NO_STATE)
{
    struct lease lease;
    int64_t account_us = 0;
    const struct lease_claim claim = {&account_us, stop_waiting};

    lease_init(&lease);
    assert_true(lease_take(&lease, &claim));
    assert_false(lease_take(&lease, &claim));
    lease_return(&lease);
    assert_null(lease.holder);
    lease_destroy(&lease);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_waiters_go_in_order_and_before_a_returning_holder),
        cmocka_unit_test(test_another_account_goes_before_a_backlog),
        cmocka_unit_test(test_a_waiter_can_give_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
