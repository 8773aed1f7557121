#include "engine/functions/record.h"

#include <stdio.h>

#include "engine/functions/signatures.h"

void record_count_bytes(struct name_space *space, int64_t bytes)
{
    space->kept_bytes += bytes;
    share_force(&space->share, LIMIT_FUNCTION_BYTES, bytes);
}

static void refund(void *context)
{
    const struct function_record *record = context;

    if (record->is_counted)
        record_count_bytes(record->space, -record->size_bytes);
    pool_refund_host(record->pool, (size_t)record->size_bytes);
}

bool record_attach(struct function *function, struct pool *pool, struct name_space *space,
                   const char *id, bool persisted, struct error *err)
{
    struct arena *arena = &function->arena;
    struct function_record *record = arena_alloc(arena, sizeof *record);

    if (!record)
        return error_no_memory(err);
    *record = (struct function_record){.pool = pool, .space = space};
    record->signatures = persisted ? signatures_create(arena, function->input_count) : NULL;
    if (!arena_defer(arena, refund, record) || arena->exhausted)
        return error_no_memory(err);
    if (id)
        snprintf(record->id, sizeof record->id, "%s", id);
    else if (!random_id(record->id, err))
        return false;
    const size_t size_bytes = sizeof *function + arena->size_bytes;
    if (!pool_charge_host(pool, size_bytes, err))
        return false;
    record->size_bytes = (int64_t)size_bytes;
    function->record = record;
    return true;
}
