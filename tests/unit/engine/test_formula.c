#include <stdio.h>
#include <string.h>

#include "core/base/util.h"
#include "engine/bind/formula.h"
#include "engine/operations.h"
#include "server/wire/json_write.h"
#include "tests/unit/faults.h"
#include "tests/unit/unit.h"

/* A function that has an effect and no result. */
static const struct op *find(void *context, const char *name, struct error *err)
{
    static const struct param params[] = {{"x", .kind = PARAM_ARRAY}, {0}};
    static const char *const no_results[] = {NULL};
    static const struct op keep = {"keep", .params = params, .results = no_results};

    (void)context;
    return strcmp(name, keep.name) == 0 ? &keep : catalog_find(engine_catalog(), name, err);
}

static const struct formula_callees callees = {find};

struct shown {
    char text[1024];
};

/* The calls as `add{a:x,b:1,out:$y}`, without quotes, or the error as `column: message`. */
static struct shown show(const struct formula_call *calls, struct error *err)
{
    struct text text = {0};
    struct shown shown = {""};
    size_t length = 0;

    if (!calls) {
        assert_int_equal(err->code, ERROR_INVALID_ARGUMENT);
        assert_int_equal(err->detail_count, 1);
        assert_string_equal(err->details[0].key, "column");
        text_printf(&text, "%d: %s", (int)err->details[0].value, err->message);
    }
    for (const struct formula_call *call = calls; call; call = call->next) {
        text_printf(&text, "%s%s", call == calls ? "" : " ", call->op ? call->op->name : "alias");
        json_write(&text, call->args, err);
    }
    for (size_t i = 0; i < text.length && length + 1 < sizeof shown.text; i++)
        if (text.bytes[i] != '"')
            shown.text[length++] = text.bytes[i];
    text_clear(&text);
    return shown;
}

static struct shown translated(const char *formula, bool is_step)
{
    struct arena arena = {0};
    struct error err;
    const struct shown shown = show((is_step ? formula_translate : formula_translate_expression)(
                                        &arena, &callees, formula, &err),
                                    &err);

    arena_clear(&arena);
    return shown;
}

#define assert_step(formula, calls) assert_string_equal(translated(formula, true).text, calls)
#define assert_value(formula, calls) assert_string_equal(translated(formula, false).text, calls)
#define assert_folds(formula, number) assert_value(formula, "alias{x:" number "}")

static void assert_refused(const char *formula, const char *start)
{
    const struct shown shown = translated(formula, true);

    if (strncmp(shown.text, start, strlen(start)) != 0)
        fail_msg("%.80s gave %s", formula, shown.text);
}

static void test_operators_bind_as_in_python(NO_STATE)
{
    assert_value("a + b * c", "multiply{a:b,b:c,out:$_.0} add{a:a,b:$_.0}");
    assert_value("a - b - c", "subtract{a:a,b:b,out:$_.0} subtract{a:$_.0,b:c}");
    assert_value("a ** b ** c", "pow{a:b,b:c,out:$_.0} pow{a:a,b:$_.0}");
    assert_value("-a ** -b", "negative{x:b,out:$_.0} pow{a:a,b:$_.0,out:$_.1} negative{x:$_.1}");
    assert_value("a < b | c", "bitwise_or{a:b,b:c,out:$_.0} less{a:a,b:$_.0}");
    assert_value("(a + b) @ c", "add{a:a,b:b,out:$_.0} matmul{a:$_.0,b:c}");
    assert_value("0 < -a <= 1", "negative{x:a,out:$_.0} less{a:0,b:$_.0,out:$_.1} "
                                "less_equal{a:$_.0,b:1,out:$_.2} bitwise_and{a:$_.1,b:$_.2}");
}

static void test_numbers_fold_as_in_python(NO_STATE)
{
    assert_folds("-7 // 2", "-4");
    assert_folds("-7 % 2", "1");
    assert_folds("7.5 % -2", "-0.5");
    assert_folds("1 / 4", "0.25");
    assert_folds("2 ** -2", "0.25");
    assert_folds("-2 ** 63", "-9223372036854775808");
    assert_folds("(1 << 64) - 1", "18446744073709551615");
    assert_folds("0xff & ~0b1_1 | 0o1", "253");
    assert_folds("True + True", "2");
    assert_folds("True & False", "false");
    assert_folds("2 ** 53 + 1 > 2.0 ** 53", "true");
    assert_folds("(1 + 2j) * 1j", "[-2.0,1.0]");
    assert_folds("1j ** 2", "[-1.0,0.0]");
    assert_folds("[.5, 1e1, -Infinity]", "[0.5,10.0,-Infinity]");
    assert_value("2 * 3 * x", "multiply{a:6,b:x}");
}

static void test_arguments_follow_the_table(NO_STATE)
{
    assert_value("sum(x, (0, 1), keepdims=True)", "sum{x:x,axis:[0,1],keepdims:true}");
    assert_value("clip(x, None, $top,)", "clip{x:x,min:null,max:$top}");
    assert_value("astype(array('my-name'), float)", "astype{x:my-name,dtype:float64}");
    assert_value("stack([a, -b])", "negative{x:b,out:$_.0} stack{arrays:[a,$_.0]}");
    assert_value("arange(5)", "arange{stop:5}");
    assert_value("arange(1, 5)", "arange{start:1,stop:5}");
    assert_value("kernel_matrix(x, kernel={'name': 'gaussian', 'sigma': $s})",
                 "kernel_matrix{x:x,kernel:{name:gaussian,sigma:$s}}");
}

static void test_subscripts_become_indices(NO_STATE)
{
    assert_value("x[$i, 1:, ::-1]", "index{x:x,index:[$i,[1,null],[null,null,-1]]}");
    assert_value("x[:, None]", "index{x:x,index:[[null,null],<new>]}");
    assert_value("x[..., 0]", "index{x:x,index:[...,0]}");
}

static void test_assignments_name_the_results(NO_STATE)
{
    assert_step("$y = abs(x)  # a comment", "abs{x:x,out:$y}");
    assert_step("array('a-1') = $b", "alias{x:$b,out:a-1}");
    assert_step("acc *= x + 1", "add{a:x,b:1,out:$_.0} multiply{a:acc,b:$_.0,out:acc}");
    assert_step("_, $l = slogdet(x)", "slogdet{x:x,out:{sign:$_.0,logabsdet:$l}}");
    assert_step("$l = cholesky(x)", "cholesky{x:x,out:$l}");
    assert_step("$l, $i = cholesky(x, on_error='info')",
                "cholesky{x:x,on_error:info,out:{factor:$l,info:$i}}");
    assert_step("$a, $b = $b, $a", "alias{x:$b,out:$_.0} alias{x:$a,out:$_.1} "
                                   "alias{x:$_.0,out:$a} alias{x:$_.1,out:$b}");
    assert_step("keep(x)", "keep{x:x}");
}

static void test_each_call_knows_its_column(NO_STATE)
{
    struct arena arena = {0};
    struct error err;
    int columns[4] = {0}, count = 0;

    for (const struct formula_call *call =
             formula_translate(&arena, &callees, "$y = abs(x[0]) + 1", &err);
         call && count < 4; call = call->next)
        columns[count++] = call->column;
    arena_clear(&arena);
    assert_memory_equal(columns, ((int[]){11, 6, 16, 0}), sizeof columns);
}

static void test_mistakes_have_columns(NO_STATE)
{
    assert_refused(" ", "1: the formula is empty");
    assert_refused("x + 1", "1: this step has no =");
    assert_refused("$y = x +", "9: expected a value");
    assert_refused("$y = abs((x)", "9: this ( is never closed");
    assert_refused("$y = sqr(x)", "6: there is no operation sqr;");
    assert_refused("$y = abs(x, x)", "13: abs takes at most 1");
    assert_refused("$y = x + 1 / 0", "12: division by zero");
    assert_refused("$y = 9 ** 9 ** 9", "8: integer overflow");
    assert_refused("$y = slogdet(x)", "6: slogdet gives 2 results");
    assert_refused("$y = keep(x)", "6: keep gives no result");
    assert_refused("$a, $b = x", "8: the left of = is a list of 2 names");
    assert_refused("$y = array('$_.0')", "6: names that start with");
    assert_refused("$y = f('\xc3\xa9') \xe2\x88\x92 1",
                   "13: a formula cannot have the character U+2212");
}

/* `$y = ` and then x between `count` of `before` and as many of `after`. */
static struct shown nested(const char *before, const char *after, int count)
{
    struct text text = {0};

    text_add(&text, "$y = ");
    for (int i = 0; i <= 2 * count; i++)
        text_add(&text, i < count ? before : i == count ? "x" : after);
    const struct shown shown = translated(text.bytes, true);
    text_clear(&text);
    return shown;
}

static void test_depth_and_length_are_limited(NO_STATE)
{
    static const char *const ways[][2] = {
        {"(", ")"}, {"abs(", ")"}, {"-", ""}, {"x**", ""}, {"x[", "]"}, {"x|x^x&x<<x+x*(", ")"},
    };

    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        assert_non_null(strstr(nested(ways[i][0], ways[i][1], 64).text, "out:$"));
        assert_non_null(strstr(nested(ways[i][0], ways[i][1], 65).text, "at most 64 deep"));
        assert_non_null(strstr(nested(ways[i][0], ways[i][1], 4000).text, "at most 64 deep"));
    }
    assert_non_null(strstr(nested("", "+x", 32765).text, "add{"));
    assert_non_null(strstr(nested("", "+x", 32766).text, "at most 65536 bytes"));
}

static void test_only_the_calls_are_kept(NO_STATE)
{
    struct arena arena = {0};
    struct text text = {0};
    struct error err;

    for (int i = 0; i < 10000; i++)
        text_add(&text, "+1");
    const bool is_read = formula_translate_expression(&arena, &callees, text.bytes, &err);
    const size_t size_bytes = arena.size_bytes;
    text_clear(&text);
    arena_clear(&arena);
    assert_true(is_read);
    assert_in_range(size_bytes, 1, 4 * KIB);
}

static void test_any_allocation_may_fail(NO_STATE)
{
    static const char *const formulas[] = {
        "$a, $b = slogdet(x[..., None, 1:].T * [1, 2.5j] + array('y'))",
        "$a, _ = 0 < slogdet(x)[0] < 1, kernel_matrix(x, kernel={'name': 'linear'})",
    };

    for (size_t i = 0; i < COUNT_OF(formulas); i++) {
        bool has_failed = true;

        for (int position = 0; has_failed; position++) {
            struct arena arena = {0};
            struct error err = {ERROR_INTERNAL};

            fault_arm(position);
            const bool is_read = formula_translate(&arena, &callees, formulas[i], &err);
            has_failed = fault_disarm();
            arena_clear(&arena);
            assert_true(has_failed ? !is_read && err.code == ERROR_OUT_OF_MEMORY : is_read);
            assert_true(has_failed || position > 50);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_operators_bind_as_in_python),
        cmocka_unit_test(test_numbers_fold_as_in_python),
        cmocka_unit_test(test_arguments_follow_the_table),
        cmocka_unit_test(test_subscripts_become_indices),
        cmocka_unit_test(test_assignments_name_the_results),
        cmocka_unit_test(test_each_call_knows_its_column),
        cmocka_unit_test(test_mistakes_have_columns),
        cmocka_unit_test(test_depth_and_length_are_limited),
        cmocka_unit_test(test_only_the_calls_are_kept),
        cmocka_unit_test(test_any_allocation_may_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
