#include <sys/socket.h>
#include <unistd.h>

#include "core/base/util.h"
#include "server/service/busy_poll.h"
#include "tests/unit/unit.h"

enum { LIMIT_US = 2000, BRISK_US = 300 };

struct connection {
    struct busy_poll busy;
    struct pace pace;
    int sockets[2];
};

static int connect_pair(void **state)
{
    static struct connection connection;

    connection = (struct connection){.busy.limit_us = LIMIT_US};
    *state = &connection;
    return socketpair(AF_UNIX, SOCK_STREAM, 0, connection.sockets);
}

static int disconnect(void **state)
{
    const struct connection *connection = *state;

    return close(connection->sockets[0]) | close(connection->sockets[1]);
}

/* Answers `count` requests, each after the same pause, and returns how many polls followed. */
static int answer(struct connection *connection, int count, int64_t pause_us)
{
    int polls = 0;

    for (int i = 0; i < count; i++) {
        busy_poll_note_request(&connection->busy, &connection->pace,
                               connection->pace.replied_at_us + pause_us);
        polls += busy_poll_after_reply(&connection->busy, &connection->pace, connection->sockets[0],
                                       monotonic_us());
    }
    return polls;
}

static void test_only_a_streak_of_brisk_requests_is_polled_for(void **state)
{
    struct connection *connection = *state;
    const int64_t unsuitable_us[] = {0, BUSY_POLL_LEAST_PAUSE_US - 1, LIMIT_US, INT32_MAX};
    char input;

    assert_int_equal(write(connection->sockets[1], "G", 1), 1);
    for (size_t i = 0; i < COUNT_OF(unsuitable_us); i++) {
        assert_int_equal(answer(connection, BUSY_POLL_STREAK - 1, BRISK_US), 0);
        assert_int_equal(answer(connection, 10, BRISK_US), 10);
        assert_int_equal(answer(connection, 10, unsuitable_us[i]), 0);
    }
    assert_int_equal(recv(connection->sockets[0], &input, 1, MSG_DONTWAIT), 1);
}

static void test_a_poll_ends_without_input(void **state)
{
    struct connection *connection = *state;

    assert_int_equal(answer(connection, BUSY_POLL_STREAK, BRISK_US), 1);
    assert_false(connection->busy.is_taken);
}

static void test_a_limit_of_zero_turns_it_off(void **state)
{
    struct connection *connection = *state;

    connection->busy.limit_us = 0;
    assert_int_equal(answer(connection, 10, BRISK_US), 0);
}

static void test_nobody_polls_beside_another_or_during_a_rest(void **state)
{
    struct connection *connection = *state;

    connection->busy.is_taken = true;
    assert_int_equal(answer(connection, 10, BRISK_US), 0);
    assert_true(connection->busy.is_taken);

    connection->busy.is_taken = false;
    connection->busy.rests_until_us = INT64_MAX;
    assert_int_equal(answer(connection, 10, BRISK_US), 0);

    connection->busy.rests_until_us = monotonic_us();
    assert_int_equal(answer(connection, 1, BRISK_US), 1);
}

#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, connect_pair, disconnect)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONNECTED(test_only_a_streak_of_brisk_requests_is_polled_for),
        CONNECTED(test_a_poll_ends_without_input),
        CONNECTED(test_a_limit_of_zero_turns_it_off),
        CONNECTED(test_nobody_polls_beside_another_or_during_a_rest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
