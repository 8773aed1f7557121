/* The input is a formula, which is read both as a step and as an expression. */
#include <stdlib.h>
#include <string.h>

#include "engine/bind/formula.h"
#include "tests/fuzz/fuzz.h"

static const struct op *find(void *context, const char *name, struct error *err)
{
    (void)context;
    return catalog_find(engine_catalog(), name, err);
}

static void check_column(int64_t column, const char *text)
{
    if (column < 1 || column > (int64_t)strlen(text) + 1)
        abort();
}

static void check_refusal(struct arena *arena, const struct error *err, const char *text)
{
    if (err->code != ERROR_INVALID_ARGUMENT || err->detail_count != 1)
        abort();
    check_column(err->details[0].value, text);
    fuzz_check_writable(arena, value_error(arena, err));
}

static void translate(const char *text, bool is_step)
{
    static const struct formula_callees callees = {find};
    struct arena arena = {0};
    struct error err = {ERROR_INTERNAL};
    const struct formula_call *call =
        (is_step ? formula_translate : formula_translate_expression)(&arena, &callees, text, &err);

    if (!call)
        check_refusal(&arena, &err, text);
    for (; call; call = call->next) {
        const bool needs_out = is_step || call->next;

        if (needs_out != (value_find(call->args, "out") != NULL))
            abort();
        check_column(call->column, text);
        fuzz_check_writable(&arena, call->args);
        if (call->op)
            fuzz_bind(&arena, call->op, call->args);
    }
    arena_clear(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Not in the arena, where the sanitizer would miss a read past its end. */
    char *text = strndup((const char *)data, size);

    translate(text, true);
    translate(text, false);
    free(text);
    return 0;
}
