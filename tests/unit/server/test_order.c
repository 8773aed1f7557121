/* The order of one ZeroMQ peer's calls, and the memory of failed chains. */
#include <stdio.h>
#include <string.h>

#include "server/wire/json_read.h"
#include "server/zmq/chains.h"
#include "server/zmq/order.h"
#include "server/zmq/queue.h"
#include "tests/unit/unit.h"

enum { MAX_CALLS = 8, MAX_STEPS = 100 };

static struct function *find_nothing(void *context, const char *name, struct error *err)
{
    (void)context;
    error_record(err, ERROR_NOT_FOUND, NULL, "%s", name);
    return NULL;
}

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
        struct value *call = json_read(&arena, calls[i], strlen(calls[i]), 8, NULL, &err);

        assert_non_null(call);
        const char *op = value_word(value_take(call, "op"));
        const struct reach reach =
            reach_of(&arena, op, call, (struct function_source){find_nothing}, MAX_STEPS);
        assert_true(order_enter(&order, &tickets[i], reach.accesses, &err));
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
    assert_string_equal(ROUNDS_OF(WRITE, WRITE, "{\"op\":\"put\",\"x\":[1],\"out\":\"b\"}",
                                  "{\"op\":\"sum\",\"x\":[1]}"),
                        "0100");
}

static void test_a_call_does_not_wait_for_itself(NO_STATE)
{
    assert_string_equal(
        ROUNDS_OF(READ, "{\"op\":\"add\",\"a\":\"a\",\"out\":\"a\",\"b\":\"a\"}", READ), "012");
}

static void test_a_condition_reads_its_names(NO_STATE)
{
    assert_string_equal(ROUNDS_OF(WRITE, "{\"op\":\"sum\",\"if_version\":{\"a\":0}}", READ, WRITE),
                        "0112");
}

static void test_every_spelling_of_a_write(NO_STATE)
{
    static const char *const writes[] = {
        "{\"op\":\"delete\",\"name\":\"a\"}",
        "{\"op\":[\"delete\"],\"names\":[\"b\",\"a\"]}",
        "{\"op\":\"sum\",\"x\":\"a\",\"free\":[\"a\"]}",
        "{\"op\":\"run\",\"steps\":[],\"free\":\"a\"}",
        "{\"op\":\"cholesky\",\"x\":\"a\",\"overwrite\":true}",
        "{\"op\":\"histogram\",\"out\":{\"counts\":\"a\"}}",
        ("{\"op\":\"run\",\"steps\":[{\"op\":\"abs\",\"out\":\"$t\"},"
         "{\"op\":[\"abs\"],\"out\":[\"a\"]}]}"),
        "{\"op\":\"lauum\",\"overwrite\":[1],\"x\":[\"a\"]}",
        "{\"op\":\"all_reduce\",\"out\":[null,\"a\"]}",
        "{\"op\":\"upload_commit\",\"upload\":\"u\",\"out\":\"a\"}",
        "{\"op\":\"upload_commit\",\"upload\":\"a\",\"out\":\"b\"}",
        "{\"op\":\"upload_abort\",\"upload\":\"a\"}",
        "{\"op\":\"read_file\",\"path\":\"p\",\"out\":\"a\"}",
        "{\"op\":\"write_file\",\"x\":\"b\",\"path\":\"a\"}",
        "{\"op\":\"run\",\"steps\":[\"$t, a = histogram(b)\"]}",
        "{\"op\":\"run\",\"steps\":[{\"op\":\"loop\",\"steps\":[\"a = $t\"]}]}",
        "{\"op\":\"eval\",\"formula\":\"b + 1\",\"out\":\"a\"}",
        "{\"op\":\"function_call\",\"function\":\"f\",\"free\":\"a\"}",
        "{\"op\":\"run\",\"steps\":[7],\"free\":[\"a\"]}",
    };

    for (size_t i = 0; i < COUNT_OF(writes); i++)
        assert_string_equal(ROUNDS_OF(READ, writes[i], READ), "012");
    assert_string_equal(ROUNDS_OF(READ, "{\"op\":\"cholesky\",\"x\":\"a\",\"overwrite\":false}"),
                        "00");
    assert_string_equal(
        ROUNDS_OF("{\"op\":\"abs\",\"out\":\"$t\"}", "{\"op\":\"abs\",\"out\":\"$t\"}"), "00");
}

static void test_every_spelling_of_a_read(NO_STATE)
{
    static const char *const reads[] = {
        "{\"op\":\"sum\",\"x\":[\"a\"]}",
        "{\"op\":\"stack\",\"arrays\":[[1],[\"a\"]]}",
        "{\"op\":\"run\",\"steps\":[\"$t = b[a] + 1\"]}",
        "{\"op\":\"run\",\"steps\":[{\"op\":\"loop\",\"times\":\"a\",\"steps\":[]}]}",
        "{\"op\":\"eval\",\"formula\":\"$x + 1\",\"x\":\"a\"}",
        "{\"op\":\"get\",\"name\":\"a\"}",
        "{\"op\":\"renew\",\"prefix\":\"a\",\"ttl\":1}",
        "{\"op\":\"delete\",\"name\":\"b\",\"if_version\":{\"a\":1}}",
        "{\"op\":\"set_diagonal\",\"x\":\"b\",\"values\":\"a\",\"overwrite\":true}",
        "{\"op\":\"run\",\"steps\":[{\"op\":\"abs\",\"x\":\"a\",\"out\":\"$t\"}]}",
        "{\"op\":\"run\",\"steps\":[],\"return\":[\"$t\",\"a\"]}",
        "{\"op\":\"upload_write\",\"upload\":\"a\",\"offset\":0,\"x\":[1]}",
        "{\"op\":\"upload_write\",\"upload\":\"u\",\"offset\":0,\"x\":\"a\"}",
        "{\"op\":\"read_file\",\"path\":\"a\"}",
        "{\"op\":\"write_file\",\"x\":\"a\",\"path\":\"p\"}",
    };

    for (size_t i = 0; i < COUNT_OF(reads); i++)
        assert_string_equal(ROUNDS_OF(WRITE, reads[i], READ, WRITE), "0112");
}

static void test_other_words_and_malformed_calls_name_nothing(NO_STATE)
{
    static const char *const calls[] = {
        "{\"op\":\"fft\",\"x\":[1],\"norm\":\"a\"}",
        "{\"op\":\"barrier\",\"tag\":\"a\"}",
        "{\"op\":\"sum\",\"x\":{\"dtype\":\"a\",\"data\":\"a\"}}",
        "{\"op\":\"sum\",\"x\":[1],\"overwrite\":true,\"name\":\"a\"}",
        "{\"op\":\"cholesky\",\"overwrite\":true}",
        "{\"op\":\"no_such\",\"out\":\"a\"}",
        "{\"op\":\"function_put\",\"name\":\"a\",\"steps\":[\"a = a + 1\"]}",
        "{\"op\":7,\"out\":\"a\"}",
        "{\"op\":\"run\",\"steps\":\"a\",\"return\":7,\"if_version\":[\"a\"]}",
        "{\"op\":\"run\",\"steps\":[{\"op\":\"delete\",\"name\":\"a\"}]}",
        "[\"a\"]",
    };

    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_string_equal(ROUNDS_OF(WRITE, calls[i], READ, WRITE), "0012");
}

static void test_a_failure_cancels_only_later_calls_until_it_is_forgotten(NO_STATE)
{
    enum { CHAINS_REMEMBERED = 100 };
    struct shared_limits limits = {.most[LIMIT_CHAINS] = CHAINS_REMEMBERED, .namespace_count = 1};
    struct traffic traffic = {.share = &(struct share){&limits}};
    struct chains chains;
    char key[16];

    link_init(&traffic.failed_chains);
    chains_init(&chains);
    assert_true(chains_fail(&chains, &traffic, "c", 7) && chains_fail(&chains, &traffic, "c", 5));
    assert_false(chains_failed_before(&chains, "c", 4));
    assert_false(chains_failed_before(&chains, "d", 6));
    for (int i = 0; i < CHAINS_REMEMBERED; i++) {
        assert_true(chains_failed_before(&chains, "c", 6));
        snprintf(key, sizeof key, "%d", i);
        assert_true(chains_fail(&chains, &traffic, key, 8));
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
        cmocka_unit_test(test_every_spelling_of_a_read),
        cmocka_unit_test(test_other_words_and_malformed_calls_name_nothing),
        cmocka_unit_test(test_a_failure_cancels_only_later_calls_until_it_is_forgotten),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
