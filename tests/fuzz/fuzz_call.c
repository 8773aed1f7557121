/* The input is the JSON of a call, with its `op`. */
#include "server/wire/json_read.h"
#include "server/wire/parts.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_DEPTH = 64, MAX_PARTS = 16 };

static void bind_call(struct arena *arena, struct value *call)
{
    const struct value *name = value_take(call, "op");
    struct parts parts;
    struct error err;

    if (!name || name->kind != VALUE_STRING)
        return;
    const struct op *op = catalog_find(engine_catalog(), name->string, &err);
    if (op && parts_resolve(arena, call, MAX_PARTS, &parts, &err))
        fuzz_bind(arena, op, call);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct error err;
    struct value *call = json_read(&arena, (const char *)data, size, MAX_DEPTH, NULL, &err);

    fuzz_check_writable(&arena, call ? call : value_error(&arena, &err));
    bind_call(&arena, call);
    arena_clear(&arena);
    return 0;
}
