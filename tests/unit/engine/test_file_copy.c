#include <sys/mman.h>
#include <unistd.h>

#include "engine/files/file_copy.h"
#include "tests/unit/fixture.h"

static void test_a_file_that_has_shrunk_is_an_error(void **state)
{
    struct error err;
    sem_t permits;
    const struct value_array array = {.buffer =
                                          buffer_create_host(*state, 9 * MIB, PLACE_HEAP, &err)};
    const struct file_copy copy = {&(struct request){0},    &array,
                                   memfd_create("file", 0), .data_offset = 128,
                                   .thread_count = 3,       .permits = &permits};

    sem_init(&permits, 0, 2);
    assert_int_equal(ftruncate(copy.fd, 128 + 9 * MIB), 0);
    assert_true(file_copy_run(&copy, &err));
    assert_int_equal(ftruncate(copy.fd, 127 + 9 * MIB), 0);
    assert_false(file_copy_run(&copy, &err));
    assert_int_equal(err.code, ERROR_CONFLICT);
    close(copy.fd);
    buffer_release(array.buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {POOL_TEST(test_a_file_that_has_shrunk_is_an_error)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
