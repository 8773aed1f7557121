#include <string.h>

#include "core/base/text.h"
#include "tests/unit/unit.h"

static void test_pieces_join(NO_STATE)
{
    struct text text = {0};

    text_add(&text, "shape");
    text_append(&text, "\0=", 2);
    text_printf(&text, "(%d, %s)", 2, "n");
    assert_int_equal(text.length, 13);
    assert_memory_equal(text.bytes, "shape\0=(2, n)", 14);
    text_clear(&text);
    assert_null(text.bytes);
    assert_int_equal(text.length, 0);
}

static void test_appending_nothing_gives_a_string(NO_STATE)
{
    struct text text = {0};

    text_add(&text, "");
    assert_string_equal(text.bytes, "");
    text_clear(&text);
}

/* Some width ends exactly at the capacity, whatever that is. */
static void test_printing_is_never_truncated(NO_STATE)
{
    for (int width = 1; width < 2000; width++) {
        struct text text = {0};

        text_add(&text, "[");
        text_printf(&text, "%*d", width, 7);
        text_add(&text, "]");
        assert_false(text.failed);
        assert_int_equal(strlen(text.bytes), width + 2);
        assert_string_equal(text.bytes + width, "7]");
        text_clear(&text);
    }
}

static void test_failure_is_sticky(NO_STATE)
{
    struct text text = {.failed = true};

    text_add(&text, "lost");
    text_printf(&text, "%d", 1);
    assert_true(text.failed);
    assert_int_equal(text.length, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pieces_join),
        cmocka_unit_test(test_appending_nothing_gives_a_string),
        cmocka_unit_test(test_printing_is_never_truncated),
        cmocka_unit_test(test_failure_is_sticky),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
