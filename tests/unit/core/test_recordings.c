#include <stdlib.h>

#include "core/device/recordings.h"
#include "tests/unit/unit.h"

struct backend_recording {
    uint64_t word;
};

static int tries, alive;
static bool is_busy;

static struct backend_recording *record(struct backend_device *device, stream_filler *fill,
                                        void *context)
{
    struct backend_recording *recording = is_busy ? NULL : malloc(sizeof *recording);

    (void)device;
    (void)fill;
    tries++;
    alive += recording != NULL;
    if (recording)
        recording->word = *(const uint64_t *)context;
    return recording;
}

static void destroy(struct backend_recording *recording)
{
    alive--;
    free(recording);
}

static struct recordings recordings;

static int open_recordings(void **state)
{
    static const struct backend backend = {.record = record, .recording_destroy = destroy};

    (void)state;
    recordings_init(&recordings, &backend);
    tries = 0;
    is_busy = false;
    return 0;
}

static int close_recordings(void **state)
{
    (void)state;
    recordings_clear(&recordings);
    return alive;
}

static const struct backend_recording *see(uint64_t word, int task_count, int patience)
{
    const uint64_t key[] = {7, word};

    return recordings_find(&recordings, NULL,
                           &(struct sequence){key, 2, task_count, patience, NULL, &word});
}

static void test_each_key_has_its_own_recording(void **state)
{
    (void)state;
    for (int sighting = 1; sighting <= 5; sighting++)
        for (uint64_t word = 0; word < 4; word++) {
            const struct backend_recording *recording = see(word, 10, 3);

            assert_int_equal(recording ? recording->word : 99, sighting < 3 ? 99 : word);
        }
    assert_int_equal(tries, 4);
}

static void test_keys_that_never_repeat_are_not_recorded(void **state)
{
    (void)state;
    for (uint64_t word = 0; word < 10000; word++)
        assert_null(see(word, 10, 2));
    assert_int_equal(tries, 0);
    assert_int_equal(recordings.count, RECORDINGS_MAX_COUNT);
}

static void test_the_least_recently_used_go(void **state)
{
    (void)state;
    for (uint64_t word = 1; word < 100; word++) {
        assert_non_null(see(0, RECORDINGS_MAX_TASKS / 4, 1));
        assert_non_null(see(word, RECORDINGS_MAX_TASKS / 4, 1));
    }
    assert_int_equal(tries, 100);
    assert_int_equal(alive, 4);
}

static void test_a_refusal_is_asked_again_seldom(void **state)
{
    (void)state;
    is_busy = true;
    for (int i = 0; i < 100; i++)
        assert_null(see(0, 10, 2));
    assert_int_equal(tries, 2);
    is_busy = false;
    for (int i = 0; i < 100; i++)
        see(0, 10, 2);
    assert_int_equal(alive, 1);
}

#define WITH_RECORDINGS(test)                                                                      \
    cmocka_unit_test_setup_teardown(test, open_recordings, close_recordings)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RECORDINGS(test_each_key_has_its_own_recording),
        WITH_RECORDINGS(test_keys_that_never_repeat_are_not_recorded),
        WITH_RECORDINGS(test_the_least_recently_used_go),
        WITH_RECORDINGS(test_a_refusal_is_asked_again_seldom),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
