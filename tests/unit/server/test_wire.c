/* The parsers get exactly the bytes that they are told of, so that ASan sees any read beyond. */
#include <stdlib.h>
#include <string.h>

#include "engine/files/npy.h"
#include "server/base/address.h"
#include "server/http/fields.h"
#include "server/wire/json_read.h"
#include "server/wire/json_write.h"
#include "server/wire/query.h"
#include "tests/unit/unit.h"

static struct arena arena;
static struct text text;
static struct error err;

static int release(NO_STATE)
{
    arena_clear(&arena);
    text_clear(&text);
    return 0;
}

static const char *exact_copy(const char *bytes, size_t length)
{
    char *copy = malloc(MAX(length, 1));

    arena_defer(&arena, free, copy);
    return memcpy(copy, bytes, length);
}

static struct value *parse_prefix(const char *json, size_t length)
{
    return json_read(&arena, exact_copy(json, length), length, 4, NULL, &err);
}

static struct value *parse(const char *json)
{
    return parse_prefix(json, strlen(json));
}

static const char *print(const struct value *value)
{
    assert_non_null(value);
    text_clear(&text);
    assert_true(json_write(&text, value, &err));
    return text.bytes;
}

static void test_json_keeps_how_numbers_are_spelled(NO_STATE)
{
    static const char *const cases[][2] = {
        {"[0,-0,1.0,1e3,-1E-2]", "[0,-0.0,1.0,1000.0,-0.01]"},
        {"[-9223372036854775808,18446744073709551615]", NULL},
        {"18446744073709551616", "1.8446744073709552e+19"},
        {"-9223372036854775809", "-9.223372036854776e+18"},
        {"[0.30000000000000004,0.1,1.7976931348623157e+308,1234567890123456.0]", NULL},
        {"{\"1\\\"-2\":\"3\\\\\",\"4\":9007199254740993,\"4\":[true,false,null,5]}", NULL},
        {"\xef\xbb\xbf {\"\\u00e9\" :\r\n\"\\ud83d\\ude00\\n\"}\n", "{\"é\":\"😀\\u000a\"}"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(print(parse(cases[i][0])), cases[i][1] ? cases[i][1] : cases[i][0]);
}

static void test_json_refuses_what_cjson_would_accept(NO_STATE)
{
    static const char *const cases[] = {
        "01",
        "1.",
        "-.5",
        "1e999",
        "[1] 2",
        "[1]]",
        "[1,\f2]",
        "1 2",
        "[1-2]",
        "\"a\nb\"",
        "\"\\u0000\"",
        "\"\\uZZZZ\"",
        "\"\xc0\x80\"",
        "truefalse",
        "",
        "[1,]",
        "{\"a\":1,}",
        "\"\\ud800x\"",
        "\"\xed\xa0\x80\"",
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(parse(cases[i]));
        assert_int_equal(err.code, ERROR_INVALID_FORMAT);
    }
}

static void test_json_errors_say_where(NO_STATE)
{
    assert_null(parse("{\n \"é\": [1, NaN]}"));
    assert_non_null(strstr(err.message, "line 2, column 11"));
    assert_non_null(parse("[[[[1]]]]"));
    assert_null(parse("[[[[[1]]]]]"));
    assert_int_equal(err.code, ERROR_TOO_LARGE);
}

static void test_json_cut_anywhere_is_refused(NO_STATE)
{
    static const char json[] = "{\"a\":[1.5e3,true,null],\"é\\u00e9\":{\"b\":-1}}";

    for (size_t length = 0; length < sizeof json - 1; length++)
        assert_null(parse_prefix(json, length));
}

static void test_written_strings_are_utf8(NO_STATE)
{
    assert_string_equal(print(value_string(&arena, "caf\xc3")), "\"caf\\ufffd\"");
}

static void test_arrays_are_written_by_rows(NO_STATE)
{
    const float columns[] = {0.1F, 2, -0.0F, 16777216.0F, 1e-45F, 3.4028235e38F};
    const struct value_array array = {
        DTYPE_FLOAT32, {2, {2, 3}}, .fortran = true, .bytes = columns};
    const struct value_array hollow = {DTYPE_INT8, {3, {INT64_C(1) << 40, 0, 5}}};

    assert_string_equal(print(value_array(&arena, &array)),
                        "{\"dtype\":\"float32\",\"shape\":[2,3],"
                        "\"data\":[[0.1,-0.0,1.4013e-45],[2.0,16777216.0,3.4028235e+38]]}");
    assert_int_equal(json_measure(value_array(&arena, &hollow)).elements, INT64_C(1) << 40);
}

static void test_npy_headers_round_trip_and_cut_ones_are_refused(NO_STATE)
{
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const struct value_array array = {(enum dtype)dtype, {dtype % 4, {3, 0, 70000}}, dtype % 2};
        struct npy_header header;

        text_clear(&text);
        npy_write_header(&text, &array);
        assert_int_equal(text.length % 64, 0);
        for (size_t length = 0; length < text.length; length++)
            assert_false(npy_read_header(exact_copy(text.bytes, length), length, &header, &err));
        assert_true(
            npy_read_header(exact_copy(text.bytes, text.length), text.length, &header, &err));
        assert_int_equal(header.array.dtype, dtype);
        assert_int_equal(header.array.fortran, array.fortran);
        assert_true(shape_equal(&header.array.shape, &array.shape));
    }
}

static void test_query_values_follow_the_parameter(NO_STATE)
{
    static const struct {
        enum param_kind kind;
        const char *text, *json;
    } cases[] = {
        {PARAM_NAME, "7", "\"7\""},
        {PARAM_ANY, "7", "\"7\""},
        {PARAM_ARRAY, "7", "7"},
        {PARAM_ARRAY, "\"7\"", "\"7\""},
        {PARAM_ARRAY, "cov", "\"cov\""},
        {PARAM_INTS, "0,-1", "[0,-1]"},
        {PARAM_INTS, "", "[]"},
        {PARAM_INT, "x", "\"x\""},
        {PARAM_BOOL, "", "true"},
        {PARAM_BOOL, "False", "false"},
        {PARAM_PLACE, "host", "\"host\""},
        {PARAM_SLICES, "[[0,2],1]", "[[0,2],1]"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(print(query_read(&arena, cases[i].kind, cases[i].text)), cases[i].json);
}

static void test_ranges(NO_STATE)
{
    static const struct {
        const char *field;
        struct range range;
    } cases[] = {
        {"bytes=2-4", {RANGE_PARTIAL, 2, 5}},
        {"bytes=-99", {RANGE_PARTIAL, 0, 10}},
        {"bytes=9-99999999999999999999", {RANGE_PARTIAL, 9, 10}},
        {"bytes=10-", {RANGE_UNSATISFIABLE, 10, 10}},
        {"bytes=-0", {RANGE_UNSATISFIABLE, 10, 10}},
        {"bytes=4-2", {RANGE_WHOLE, 0, 10}},
        {"bytes=0-1,3-4", {RANGE_WHOLE, 0, 10}},
        {"bytes=-", {RANGE_WHOLE, 0, 10}},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct range range = field_range(cases[i].field, 10);

        assert_int_equal(range.kind, cases[i].range.kind);
        assert_int_equal(range.first, cases[i].range.first);
        assert_int_equal(range.end, cases[i].range.end);
    }
}

static void test_entity_tags(NO_STATE)
{
    assert_true(field_matches_version("\"3\", \"12\"", 12));
    assert_true(field_matches_version("12", 12));
    assert_true(field_matches_version("*", 12));
    assert_false(field_matches_version("\"123\", W/\"12\", \"12x\",", 12));
}

static void test_loopback_is_told_by_spelling(NO_STATE)
{
    static const char *const local[] = {"localhost", "LOCALHOST:80", "127.8.0.1:*", "[::1]:7070"};
    static const char *const other[] = {
        "", "*:7071", "0.0.0.0:1", "[::]:1", "[::1", "127.0.0.1.example", "localhost:1@example",
    };

    for (size_t i = 0; i < COUNT_OF(local); i++)
        assert_true(address_is_loopback(local[i]));
    for (size_t i = 0; i < COUNT_OF(other); i++)
        assert_false(address_is_loopback(other[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_json_keeps_how_numbers_are_spelled),
        cmocka_unit_test(test_json_refuses_what_cjson_would_accept),
        cmocka_unit_test(test_json_errors_say_where),
        cmocka_unit_test(test_json_cut_anywhere_is_refused),
        cmocka_unit_test(test_written_strings_are_utf8),
        cmocka_unit_test(test_arrays_are_written_by_rows),
        cmocka_unit_test(test_npy_headers_round_trip_and_cut_ones_are_refused),
        cmocka_unit_test(test_query_values_follow_the_parameter),
        cmocka_unit_test(test_ranges),
        cmocka_unit_test(test_entity_tags),
        cmocka_unit_test(test_loopback_is_told_by_spelling),
    };

    return cmocka_run_group_tests(tests, NULL, release);
}
