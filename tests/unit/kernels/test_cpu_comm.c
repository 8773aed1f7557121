#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cpu/cpu_backend.h"
#include "tests/unit/unit.h"

enum { RANKS = 4, IDLE_RANK = 3 };

/* In the global order. The large ones overfill a socket, so their senders wait. */
static const struct {
    int from, to;
    size_t size_bytes;
} moves[] = {
    {0, 1, 3 * MIB}, {1, 2, 2 * MIB + 1}, {2, 0, MIB + 7}, {1, 0, MIB}, {0, 1, 1}, {0, 1, 33},
};

static void await_comm(struct backend_comm *comm)
{
    struct error err;
    enum comm_state state;

    while ((state = cpu_backend.comm_poll(comm, &err)) == COMM_BUSY)
        sched_yield();
    assert_int_equal(state, COMM_IDLE);
}

static void test_transfers_match_in_order_and_an_empty_list_waits_for_nobody(NO_STATE)
{
    struct comm_request request = {.world_size = RANKS, .local_count = RANKS};
    struct backend_comm *comms[RANKS];
    struct comm_transfer lists[RANKS][COUNT_OF(moves)];
    struct collective_work works[RANKS];
    char *sent[COUNT_OF(moves)], *received[COUNT_OF(moves)];
    struct error err;

    assert_true(cpu_backend.comm_make_id(&request.id, &err));
    assert_true(cpu_backend.comm_create(&request, comms, &err));
    for (int i = 0; i < RANKS; i++) {
        await_comm(comms[i]);
        works[i] = (struct collective_work){comms[i], COLLECTIVE_TRANSFERS, .transfers = lists[i]};
    }
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        const int from = moves[i].from, to = moves[i].to;
        const size_t size_bytes = moves[i].size_bytes;

        sent[i] = memset(malloc(size_bytes), (int)i + 1, size_bytes);
        received[i] = calloc(1, size_bytes);
        lists[from][works[from].transfer_count++] =
            (struct comm_transfer){to, false, sent[i], size_bytes};
        lists[to][works[to].transfer_count++] =
            (struct comm_transfer){from, true, received[i], size_bytes};
    }
    assert_true(cpu_backend.comm_start(&works[IDLE_RANK], 1, &err));
    await_comm(comms[IDLE_RANK]);
    assert_true(cpu_backend.comm_start(works, IDLE_RANK, &err));
    for (int i = 0; i < IDLE_RANK; i++)
        await_comm(comms[i]);
    cpu_backend.comm_destroy(comms, RANKS);
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        assert_memory_equal(received[i], sent[i], moves[i].size_bytes);
        free(sent[i]);
        free(received[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_transfers_match_in_order_and_an_empty_list_waits_for_nobody),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
