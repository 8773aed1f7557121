/* The input is the end of a URL, as in `fft?axis=0&norm=ortho`. */
#include <microhttpd.h>
#include <string.h>

#include "server/http/fields.h"
#include "server/wire/query.h"
#include "tests/fuzz/fuzz.h"

/* The same text makes a good test of the header fields. */
static void read_as_fields(const char *text)
{
    field_length(text);
    field_bearer_token(text);
    field_range(text, 100);
    field_matches_version(text, 7);
    field_matches_weakly(text, 7, "-raw");
    field_is_tag(text, 7, "");
    field_is_tag_list(text);
    field_is_same_origin(text, "localhost");
}

/* Every name gives an operation, so that no input is spent on a suggestion. */
static const struct op *choose_op(const char *name)
{
    int count = 1;

    for (const struct op *op; (op = engine_catalog()->in_order[count]); count++)
        if (strcmp(op->name, name) == 0)
            return op;
    return engine_catalog()->in_order[hash_bytes(HASH_SEED, name, strlen(name)) % (uint64_t)count];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    char *rest = arena_string(&arena, (const char *)data, size);
    struct value *args = value_new(&arena, VALUE_OBJECT);

    read_as_fields(rest);
    const struct op *op = choose_op(strsep(&rest, "?"));
    while (rest) {
        char *text = strsep(&rest, "&");
        const char *key = strsep(&text, "=");

        if (text)
            MHD_http_unescape(text);
        query_add(&arena, args, op, key, text);
    }
    fuzz_bind(&arena, op, args);
    arena_clear(&arena);
    return 0;
}
