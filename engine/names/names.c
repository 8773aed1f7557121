#include "engine/names/names.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/bind/bind.h"
#include "engine/bind/name.h"
#include "engine/files/data_dir.h"
#include "engine/files/npy_file.h"
#include "engine/names/name_costs.h"
#include "engine/names/saved_shards.h"

/* Removing a name frees memory and perhaps a file, so these turns are shorter than a visit's. */
enum { EXPIRY_TURN_NAMES = 1024 };

static int64_t expiry_after(double ttl)
{
    return ttl > 0 ? realtime_ms() + (int64_t)ceil(MIN(ttl, 1e12) * 1000) : 0;
}

int64_t keeping_expiry_ms(const struct keeping *keeping)
{
    return expiry_after(keeping->ttl);
}

/* Needs `writing`. Tells the janitor when to come. */
static void note_next_expiry(struct name_space *space)
{
    const struct stored *next = store_next_to_expire(space->store);

    space->next_expiry_ms = next ? next->expires_ms : INT64_MAX;
}

bool names_admit(const struct engine *engine, const struct request *request,
                 const struct keeping *keeping, bool keeps, struct error *err)
{
    const struct value *ttl = value_find(request->args, "ttl");

    if (ttl && ttl->kind != VALUE_NULL && keeping->ttl == 0)
        return error_invalid(err, "ttl", "ttl must be positive; leave it out for no expiry");
    if (!keeps && (keeping->ttl > 0 || keeping->persist))
        return error_invalid(err, keeping->persist ? "persist" : "ttl",
                             "ttl and persist apply to a result that \"out\" names");
    if (keeping->persist && !engine->data_dir)
        return error_set(err, ERROR_UNSUPPORTED, "persist",
                         "the server has nowhere to persist anything; start it with --data-dir");
    return !keeps || caller_may(&request->caller, ROLE_WRITE, "keep arrays", err);
}

bool names_match(struct store *store, const struct value *if_version, struct error *err)
{
    static const struct param param = {.name = "if_version", .kind = PARAM_INT, AT_LEAST(0)};
    struct binder binder = {.err = err};

    if (!if_version)
        return true;
    if (if_version->kind != VALUE_OBJECT)
        return error_invalid(err, param.name, "if_version must be an object from name to version");
    VALUE_FOR_EACH (item, if_version) {
        int64_t wanted = 0;

        if (!name_check(item->key, param.name, err) || !bind_value(&binder, &param, item, &wanted))
            return false;
        const struct stored *stored = store_find(store, item->key);
        const int64_t version = stored && !stored_has_expired(stored) ? stored->version : 0;
        if (version != wanted) {
            error_record(err, ERROR_CONFLICT, param.name,
                         "\"%s\" has version %" PRId64 ", not %" PRId64, item->key, version,
                         wanted);
            error_add_detail(err, "version", version);
            return false;
        }
    }
    return true;
}

struct publication {
    struct engine *engine;
    const struct request *request;
    const struct keeping *keeping;
    struct stored *items;
    int count;
    struct change *change; /* staged, if they are persisted */
};

/* `stored` may be NULL. */
static void remove_file(struct removal *removal, const struct stored *stored)
{
    if (stored && stored->persisted)
        removal_add(removal, stored->name);
}

/* A name that is written without `persist` must not come back with its old value. */
static bool update_disk(const struct publication *publication, struct error *err)
{
    struct name_space *space = publication->request->caller.space;

    if (publication->change)
        return change_commit(publication->change, err);
    struct removal removal = {publication->engine->data_dir, space->name};
    for (int i = 0; removal.dir && i < publication->count; i++)
        remove_file(&removal, store_find(space->store, publication->items[i].name));
    return removal_end(&removal, err);
}

/* Needs `writing`. */
static bool pay(const struct publication *publication, struct name_bill *bill, struct error *err)
{
    const struct caller *caller = &publication->request->caller;
    struct store *store = caller->space->store;

    for (int i = 0; i < publication->count; i++)
        name_bill_add(bill, &publication->items[i], store_find(store, publication->items[i].name));
    return names_match(store, publication->keeping->if_version, err) &&
           name_bill_pay(bill, publication->engine->pool, caller, err);
}

static bool approve(void *context, struct error *err)
{
    const struct publication *publication = context;
    struct name_bill bill = {0};

    if (!pay(publication, &bill, err))
        return false;
    if ((publication->keeping->confirm || request_commit(publication->request, err)) &&
        update_disk(publication, err))
        return true;
    name_bill_refund(&bill, publication->engine->pool, publication->request->caller.space);
    return false;
}

/* The answer may be long in coming, so no lock is held meanwhile. */
static bool rehearse_and_confirm(const struct publication *publication, struct error *err)
{
    struct name_space *space = publication->request->caller.space;
    struct name_bill bill = {0};

    pthread_mutex_lock(&space->writing);
    const bool ok = pay(publication, &bill, err);
    if (ok)
        name_bill_refund(&bill, publication->engine->pool, space);
    pthread_mutex_unlock(&space->writing);
    return ok && request_commit(publication->request, err) &&
           publication->keeping->confirm(publication->keeping->context, err);
}

static bool write_item(void *context, int fd, struct error *err)
{
    const struct publication *one = context;
    const struct array here = array_held_here(&one->items->array);

    return npy_file_save(one->engine, one->request, fd, &here, err);
}

static bool stage_item(struct publication *one, struct error *err)
{
    const struct array *array = &one->items->array;
    const struct device *home = array->buffer->home;
    struct text shards = {0};

    if (buffer_shards(array->buffer))
        saved_shards_write(&shards, buffer_shards(array->buffer));
    const struct saved_array saved = {one->items->name, one->items->expires_ms,
                                      home ? home->index : SAVED_ON_HOST, shards.bytes};
    const bool ok = (!shards.failed || error_no_memory(err)) &&
                    caller_could_keep(&one->request->caller, array_held_bytes(array), err) &&
                    change_add(one->change, &saved, write_item, one, err);
    text_clear(&shards);
    return ok;
}

static bool stage(const struct publication *publication, struct error *err)
{
    if (!change_begin(publication->change, publication->engine->data_dir,
                      publication->request->caller.space->name, err))
        return false;
    for (struct publication one = *publication; one.count > 0; one.items++, one.count--)
        if (!stage_item(&one, err))
            return false;
    return true;
}

bool names_publish(struct engine *engine, const struct request *request,
                   const struct keeping *keeping, struct stored *items, int count,
                   struct error *err)
{
    struct name_space *space = request->caller.space;
    const int64_t expires_ms = keeping_expiry_ms(keeping);
    struct change change;
    struct publication publication = {engine, request, keeping,
                                      items,  count,   keeping->persist ? &change : NULL};

    for (int i = 0; i < count; i++) {
        items[i].expires_ms = expires_ms;
        items[i].persisted = keeping->persist;
    }
    bool ok = (!keeping->persist || stage(&publication, err)) &&
              (!keeping->confirm || rehearse_and_confirm(&publication, err));
    pthread_mutex_lock(&space->writing);
    ok = ok && store_publish(space->store, items, count, approve, &publication, err);
    note_next_expiry(space);
    pthread_mutex_unlock(&space->writing);
    if (keeping->persist)
        change_end(&change);
    return ok;
}

bool names_adopt(struct name_space *space, struct stored *item, struct error *err)
{
    if (!store_publish(space->store, item, 1, NULL, NULL, err))
        return false;
    name_costs_force(space, item);
    note_next_expiry(space);
    return true;
}

/* Needs `writing`. Leaves the disk to the caller. */
static void forget(struct engine *engine, struct name_space *space, const struct stored *stored)
{
    name_costs_release(engine->pool, space, stored);
    store_remove(space->store, stored->name);
}

/* For names that go even if their files cannot. */
static void end_removal_anyway(struct engine *engine, struct removal *removal)
{
    struct error err;

    if (!removal_end(removal, &err))
        engine_notice(engine, err.message);
}

bool names_delete(struct engine *engine, struct name_space *space, const char *name,
                  const struct value *if_version, struct error *err)
{
    struct removal removal = {engine->data_dir, space->name};

    pthread_mutex_lock(&space->writing);
    const struct stored *stored = store_find(space->store, name);
    bool ok = names_match(space->store, if_version, err);
    if (ok && stored && !stored_has_expired(stored)) {
        remove_file(&removal, stored);
        ok = removal_end(&removal, err);
        if (ok)
            forget(engine, space, stored);
    } else if (ok) {
        ok = store_not_found(name, "name", err);
    }
    pthread_mutex_unlock(&space->writing);
    return ok;
}

/* One name stands for a list of one. */
static const struct value *next_name(const struct value *names, const struct value *item)
{
    if (names->kind == VALUE_LIST)
        return item ? item->next : names->first;
    return item ? NULL : names;
}

bool names_check_list(const struct engine *engine, const struct caller *caller,
                      const struct value *names, const char *param, struct error *err)
{
    /* Absent names count too, so a server that holds few arrays still takes a fair list. */
    const int64_t most = MAX(engine->limits.max_arrays, 10000);

    if (!caller_may(caller, ROLE_WRITE, "delete arrays", err))
        return false;
    if (names->kind == VALUE_LIST && names->count > most)
        return error_set(err, ERROR_TOO_LARGE, param,
                         "%s has %d names, and may have %" PRId64
                         "; send several lists or raise --max-arrays",
                         param, names->count, most);
    for (const struct value *item = next_name(names, NULL); item; item = next_name(names, item)) {
        if (!value_word(item))
            return error_invalid(err, param, "%s must be a list of names, and %s is not a name",
                                 param, value_kind_name(item));
        if (!name_check(value_word(item), param, err))
            return false;
    }
    return true;
}

static bool remove_listed_files(struct engine *engine, struct name_space *space,
                                const struct value *names, struct error *err)
{
    struct removal removal = {engine->data_dir, space->name};

    if (!removal.dir)
        return true;
    for (const struct value *item = next_name(names, NULL); item; item = next_name(names, item))
        remove_file(&removal, store_find(space->store, value_word(item)));
    return removal_end(&removal, err);
}

static int64_t forget_listed(struct engine *engine, struct name_space *space,
                             const struct value *names)
{
    int64_t count = 0;

    for (const struct value *item = next_name(names, NULL); item; item = next_name(names, item)) {
        const struct stored *stored = store_find(space->store, value_word(item));

        if (!stored)
            continue;
        count += !stored_has_expired(stored);
        forget(engine, space, stored);
    }
    return count;
}

bool names_delete_list(struct engine *engine, const struct caller *caller,
                       const struct value *names, const char *param, const struct value *if_version,
                       int64_t *deleted, struct error *err)
{
    struct name_space *space = caller->space;

    if (!names_check_list(engine, caller, names, param, err))
        return false;
    pthread_mutex_lock(&space->writing);
    const bool ok = names_match(space->store, if_version, err) &&
                    remove_listed_files(engine, space, names, err);
    const int64_t count = ok ? forget_listed(engine, space, names) : 0;
    pthread_mutex_unlock(&space->writing);
    if (deleted)
        *deleted = count;
    return ok;
}

bool names_end_overwrite(struct engine *engine, struct name_space *space, const char *name,
                         const struct buffer *buffer, bool spoiled)
{
    struct removal removal = {engine->data_dir, space->name};

    pthread_mutex_lock(&space->writing);
    const bool deleted = store_end_overwrite(space->store, name, buffer, spoiled);
    if (deleted) {
        const struct stored *stored = store_find(space->store, name);

        remove_file(&removal, stored);
        end_removal_anyway(engine, &removal);
        forget(engine, space, stored);
    }
    pthread_mutex_unlock(&space->writing);
    return deleted;
}

struct renewal {
    struct name_space *space;
    const char *prefix;
    int64_t expires_ms, count;
};

static bool renew(struct stored *stored, void *context)
{
    struct renewal *renewal = context;

    if (strncmp(stored->name, renewal->prefix, strlen(renewal->prefix)) != 0)
        return false;
    if (stored->expires_ms && !stored->persisted && !stored_has_expired(stored)) {
        store_change_expiry(renewal->space->store, stored, renewal->expires_ms);
        note_next_expiry(renewal->space);
        renewal->count++;
    }
    return true;
}

int64_t names_renew(struct name_space *space, const char *prefix, double ttl)
{
    struct renewal renewal = {space, prefix, expiry_after(ttl)};

    store_visit_in_turns(space->store, &space->writing, prefix, renew, &renewal);
    return renewal.count;
}

/* Returns whether more may be due. */
static bool expire_some(struct engine *engine, struct name_space *space, int64_t now_ms)
{
    struct removal removal = {engine->data_dir, space->name};
    int count = 0;

    pthread_mutex_lock(&space->writing);
    for (; count < EXPIRY_TURN_NAMES; count++) {
        const struct stored *stored = store_next_to_expire(space->store);

        if (!stored || stored->expires_ms > now_ms)
            break;
        remove_file(&removal, stored);
        forget(engine, space, stored);
    }
    end_removal_anyway(engine, &removal);
    note_next_expiry(space);
    pthread_mutex_unlock(&space->writing);
    return count == EXPIRY_TURN_NAMES;
}

void names_expire(struct engine *engine, struct name_space *space)
{
    const int64_t now_ms = realtime_ms();

    while (space->next_expiry_ms <= now_ms && expire_some(engine, space, now_ms))
        store_pause();
}
