#include <stdalign.h>
#include <string.h>

#include "core/base/arena.h"
#include "core/base/util.h"
#include "tests/unit/unit.h"

static void test_allocations_are_zeroed_aligned_and_apart(NO_STATE)
{
    const size_t sizes[] = {1, 7, 16 * KIB, 3, 3 * MIB, 100, 40 * KIB};
    unsigned char *pieces[COUNT_OF(sizes)];
    struct arena arena = {0};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        pieces[i] = arena_alloc(&arena, sizes[i]);
        assert_int_equal((uintptr_t)pieces[i] % alignof(max_align_t), 0);
        assert_int_equal(pieces[i][0] | pieces[i][sizes[i] - 1], 0);
        memset(pieces[i], (int)i + 1, sizes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_int_equal(pieces[i][0], i + 1);
        assert_int_equal(pieces[i][sizes[i] - 1], i + 1);
    }
    arena_clear(&arena);
}

static void test_a_large_allocation_makes_no_later_block_large(NO_STATE)
{
    struct arena arena = {0};

    arena_alloc(&arena, 8);
    arena_alloc(&arena, MIB);
    arena_alloc(&arena, 8);
    const size_t size_bytes = arena.size_bytes;
    arena_clear(&arena);
    assert_in_range(size_bytes, MIB, MIB + 8 * KIB);
}

static void test_exhaustion_is_remembered_until_cleared(NO_STATE)
{
    struct arena arena = {0};

    assert_null(arena_alloc(&arena, SIZE_MAX));
    assert_non_null(arena_alloc(&arena, 8));
    assert_true(arena.exhausted);
    arena_clear(&arena);
    assert_false(arena.exhausted);
}

static void test_strings_are_terminated_copies(NO_STATE)
{
    struct arena arena = {0};

    assert_string_equal(arena_string(&arena, "spectrum", 4), "spec");
    assert_string_equal(arena_printf(&arena, "%s[%d]", "steps", 12), "steps[12]");
    arena_clear(&arena);
}

static int releases;

static void note_turn(void *turn)
{
    *(int *)turn = ++releases;
}

static void test_releases_run_once_and_newest_first(NO_STATE)
{
    struct arena arena = {0};
    int turns[3] = {0};

    for (size_t i = 0; i < COUNT_OF(turns); i++)
        assert_true(arena_defer(&arena, note_turn, &turns[i]));
    assert_int_equal(releases, 0);
    arena_clear(&arena);
    arena_clear(&arena);
    assert_memory_equal(turns, ((int[]){3, 2, 1}), sizeof turns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_allocations_are_zeroed_aligned_and_apart),
        cmocka_unit_test(test_a_large_allocation_makes_no_later_block_large),
        cmocka_unit_test(test_exhaustion_is_remembered_until_cleared),
        cmocka_unit_test(test_strings_are_terminated_copies),
        cmocka_unit_test(test_releases_run_once_and_newest_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
