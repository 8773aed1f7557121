#include "engine/functions/keep.h"

#include "engine/files/data_dir.h"
#include "engine/functions/archive.h"
#include "engine/functions/record.h"
#include "engine/program/define.h"

enum { EXPIRY_TURN_NAMES = 256 };

/* For an item that has left the table. Its function may live on, and pays for itself until then. */
static void forget(struct name_space *space, const struct named_function *item)
{
    if (!item->function)
        return;
    share_return(&space->share, LIMIT_FUNCTIONS, 1);
    record_count_bytes(space, -item->copied_bytes);
    function_release(item->function);
}

/* `item` may be NULL. */
static bool remove_file(struct engine *engine, struct name_space *space,
                        const struct named_function *item, struct error *err)
{
    struct removal removal = {engine->data_dir, space->name};

    if (item && item->persisted)
        removal_add_function(&removal, item->function->op.name);
    return removal_end(&removal, err);
}

/* What replacing an item gives back at once, so that a namespace at its limit can still do that. */
static int64_t bytes_freed_with(const struct named_function *item)
{
    if (!item)
        return 0;
    return item->copied_bytes +
           (item->function->references == 1 ? item->function->record->size_bytes : 0);
}

/* Takes a name and `bytes`, or nothing. The limits see only what they add to `replaced`. */
static bool pay(const struct caller *caller, int64_t bytes, const struct named_function *replaced,
                struct error *err)
{
    struct share *share = &caller->space->share;
    const int64_t added_bytes = MAX(bytes - bytes_freed_with(replaced), 0);

    if (!share_take(share, LIMIT_FUNCTIONS, !replaced, err))
        return false;
    if (share_take(share, LIMIT_FUNCTION_BYTES, added_bytes, err)) {
        if (caller_charge(caller, added_bytes, err)) {
            share_force(share, LIMIT_FUNCTIONS, replaced != NULL);
            record_count_bytes(caller->space, bytes - added_bytes);
            return true;
        }
        share_return(share, LIMIT_FUNCTION_BYTES, added_bytes);
    }
    share_return(share, LIMIT_FUNCTIONS, !replaced);
    return false;
}

/* Needs `writing`. `change` is NULL unless the item is persisted; without one, the old function's
 * file goes, so that it cannot come back. */
static bool publish(struct engine *engine, const struct request *request,
                    const struct named_function *item, struct change *change, struct error *err)
{
    struct name_space *space = request->caller.space;
    struct function_record *record = item->function->record;

    if (!function_table_reserve(space->functions, err))
        return false;
    const struct named_function *old =
        function_table_find(space->functions, item->function->op.name);
    if (!pay(&request->caller, record->size_bytes + item->copied_bytes, old, err))
        return false;
    record->is_counted = true;
    function_retain(item->function);
    if (!request_commit(request, err) ||
        !(change ? change_commit(change, err) : remove_file(engine, space, old, err))) {
        forget(space, item);
        return false;
    }
    const struct named_function replaced = function_table_set(space->functions, *item);
    forget(space, &replaced);
    return true;
}

static bool stage(struct engine *engine, struct name_space *space, struct named_function *item,
                  struct change *change, struct error *err)
{
    struct arena arena = {0};
    const struct value *archive = archive_pack(&arena, item);
    const bool ok = change_begin(change, engine->data_dir, space->name, err) &&
                    (!arena.exhausted || error_no_memory(err)) &&
                    change_add_function(change, item->function->op.name, archive, err);

    arena_clear(&arena);
    return ok;
}

bool functions_put(struct engine *engine, const struct request *request, const char *name,
                   const struct value *definition, const struct keeping *keeping,
                   struct named_function *kept, struct error *err)
{
    struct name_space *space = request->caller.space;
    struct change change;

    if (!names_admit(engine, request, keeping, true, err))
        return false;
    struct function *function =
        function_define(engine, request, name, definition, functions_of(request), err);
    if (!function ||
        !(arena_defer(request->arena, function_release, function) || error_no_memory(err)) ||
        !record_attach(function, engine->pool, space, NULL, keeping->persist, err))
        return false;
    *kept = (struct named_function){function, keeping_expiry_ms(keeping), keeping->persist};
    bool ok = !keeping->persist || stage(engine, space, kept, &change, err);
    pthread_mutex_lock(&space->writing);
    ok = ok && publish(engine, request, kept, keeping->persist ? &change : NULL, err);
    pthread_mutex_unlock(&space->writing);
    if (keeping->persist)
        change_end(&change);
    return ok;
}

bool functions_delete(struct engine *engine, struct name_space *space, const char *name,
                      struct error *err)
{
    struct named_function item = {0};

    pthread_mutex_lock(&space->writing);
    const bool ok = function_table_read(space->functions, name, "name", &item, err) &&
                    remove_file(engine, space, &item, err);
    if (ok) {
        const struct named_function removed = function_table_remove(space->functions, name);

        forget(space, &removed);
    }
    pthread_mutex_unlock(&space->writing);
    function_release(item.function);
    return ok;
}

bool functions_adopt(struct name_space *space, struct named_function item, struct error *err)
{
    if (!function_table_reserve(space->functions, err)) {
        function_release(item.function);
        return false;
    }
    function_table_set(space->functions, item);
    share_force(&space->share, LIMIT_FUNCTIONS, 1);
    record_count_bytes(space, item.copied_bytes);
    return true;
}

/* The names go even if their files cannot. */
static void expire_some(struct engine *engine, struct name_space *space)
{
    struct named_function expired[EXPIRY_TURN_NAMES];
    struct removal removal = {engine->data_dir, space->name};
    struct error err;

    pthread_mutex_lock(&space->writing);
    const size_t count =
        function_table_remove_expired(space->functions, expired, COUNT_OF(expired));
    for (size_t i = 0; i < count; i++) {
        if (expired[i].persisted)
            removal_add_function(&removal, expired[i].function->op.name);
        forget(space, &expired[i]);
    }
    if (!removal_end(&removal, &err))
        engine_notice(engine, err.message);
    pthread_mutex_unlock(&space->writing);
}

void functions_expire(struct engine *engine, struct name_space *space)
{
    for (const int64_t now_ms = realtime_ms(); space->functions->next_expiry_ms <= now_ms;
         store_pause())
        expire_some(engine, space);
}
