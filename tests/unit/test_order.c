/* The order of one ZeroMQ peer's calls, and the memory of failed chains. */
#include <stdio.h>
#include <string.h>

#include "server/wire/json_read.h"
#include "server/zmq/chains.h"
#include "server/zmq/order.h"
#include "server/zmq/queue.h"
#include "tests/unit/unit.h"

enum { MAX_CALLS = 8 };

/* Enters the calls, and finishes all that are ready, round after round. Gives each call's round as
 * a digit. */
static const char *rounds_of(const char *const *calls)
{
    static char rounds[MAX_CALLS + 1];
    struct ticket tickets[MAX_CALLS];
    struct arena arena = {0};
    struct order order;
    struct error err;

    memset(rounds, 0, sizeof rounds);
    order_init(&order);
    for (int i = 0; calls[i]; i++) {
        const struct value *call = json_read(&arena, calls[i], strlen(calls[i]), 8, NULL, &err);

        assert_non_null(call);
        assert_true(order_enter(&order, &tickets[i], order_list_accesses(&arena, call), &err));
        arena_clear(&arena);
    }
    for (char round = '0'; !link_is_alone(&order.ready); round++) {
        struct link running;

        list_take_over(&running, &order.ready);
        for (struct link *link; (link = list_pop(&running));) {
            struct ticket *ticket = LINK_OWNER(link, struct ticket, link);

            rounds[ticket - tickets] = round;
            order_leave(&order, ticket);
        }
    }
    assert_null(order.names);
    return rounds;
}

#define ROUNDS_OF(...) rounds_of((const char *const[]){__VA_ARGS__, NULL})
#define READ "{\"op\":\"sum\",\"x\":\"a\"}"
#define WRITE "{\"op\":\"put\",\"x\":[1],\"out\":\"a\"}"

static void test_reads_share_and_writes_wait(NO_STATE)
{
    assert_string_equal(ROUNDS_OF(READ, READ, WRITE, WRITE, READ, READ), "001233");
}

static void test_other_names_overtake(NO_STATE)
{
    assert_string_equal(ROUNDS_OF(WRITE, WRITE, "{\"x\":[1],\"out\":\"b\"}", "{\"x\":[1]}"),
                        "0100");
}

static void test_a_call_does_not_wait_for_itself(NO_STATE)
{
    assert_string_equal(ROUNDS_OF(READ, "{\"a\":\"a\",\"out\":\"a\",\"b\":\"a\"}", READ), "012");
}

static void test_a_condition_reads_its_names(NO_STATE)
{
    assert_string_equal(ROUNDS_OF(WRITE, "{\"if_version\":{\"a\":0}}", READ, WRITE), "0112");
}

static void test_every_spelling_of_a_write(NO_STATE)
{
    static const char *const writes[] = {
        "{\"op\":\"delete\",\"name\":\"a\"}",
        "{\"op\":[\"delete\"],\"names\":[\"b\",\"a\"]}",
        "{\"x\":\"a\",\"free\":[\"a\"]}",
        "{\"op\":\"run\",\"steps\":[],\"free\":\"a\"}",
        "{\"x\":\"a\",\"overwrite\":true}",
        "{\"out\":{\"counts\":\"a\"}}",
        "{\"op\":\"run\",\"steps\":[{\"out\":\"$t\"},{\"out\":\"a\"}]}",
    };

    for (size_t i = 0; i < COUNT_OF(writes); i++)
        assert_string_equal(ROUNDS_OF(READ, writes[i], READ), "012");
    assert_string_equal(ROUNDS_OF(READ, "{\"x\":\"a\",\"overwrite\":false}"), "00");
    assert_string_equal(ROUNDS_OF("{\"out\":\"$t\"}", "{\"out\":\"$t\"}"), "00");
}

static void test_a_failure_cancels_only_later_calls_until_it_is_forgotten(NO_STATE)
{
    struct chains chains;
    char key[16];

    chains_init(&chains);
    assert_true(chains_fail(&chains, "c", 7) && chains_fail(&chains, "c", 5));
    assert_false(chains_failed_before(&chains, "c", 4));
    assert_false(chains_failed_before(&chains, "d", 6));
    for (int i = 0; i < CHAINS_REMEMBERED; i++) {
        assert_true(chains_failed_before(&chains, "c", 6));
        snprintf(key, sizeof key, "%d", i);
        assert_true(chains_fail(&chains, key, 8));
    }
    assert_false(chains_failed_before(&chains, "c", 6));
    chains_clear(&chains);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reads_share_and_writes_wait),
        cmocka_unit_test(test_other_names_overtake),
        cmocka_unit_test(test_a_call_does_not_wait_for_itself),
        cmocka_unit_test(test_a_condition_reads_its_names),
        cmocka_unit_test(test_every_spelling_of_a_write),
        cmocka_unit_test(test_a_failure_cancels_only_later_calls_until_it_is_forgotten),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
