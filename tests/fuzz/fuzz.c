#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

#include "engine/bind/bind.h"
#include "server/wire/json_read.h"
#include "server/wire/json_write.h"

/* More than any struct of common arguments takes, and any tree that a target reads. */
enum { COMMON_BYTES = 4096, MAX_DEPTH = 512 };

struct pool *fuzz_pool(void)
{
    static struct pool pool = {.device_count = 2};

    return &pool;
}

void fuzz_bind(struct arena *arena, const struct op *op, const struct value *args)
{
    struct error err;
    struct binder binder = {arena, fuzz_pool(), &err};
    struct binding bindings[] = {
        {op->params, arena_alloc(arena, op->args_bytes)},
        {engine_common_params(op), arena_alloc(arena, COMMON_BYTES)},
    };

    if (!bind_object(&binder, args, op->name, bindings, COUNT_OF(bindings)))
        fuzz_check_writable(arena, value_error(arena, &err));
}

void fuzz_check_writable(struct arena *arena, const struct value *value)
{
    struct text text = {0};
    struct error err;

    if (!json_write(&text, value, &err) ||
        !json_read(arena, text.bytes, text.length, MAX_DEPTH, NULL, &err))
        abort();
    text_clear(&text);
}
