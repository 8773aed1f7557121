/* All headers are read before any memory is taken, so that whether the arrays fit does not depend
 * on the order in which the directory lists them. */
#include "engine/restore.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/bind/name.h"
#include "engine/files/data_dir.h"
#include "engine/names/duplicates.h"
#include "engine/names/name_costs.h"
#include "engine/names/names.h"
#include "engine/namespaces.h"
#include "engine/run/placement.h"

/* The server's own headers are shorter, and must load whatever --max-npy-header says. */
#define OWN_HEADER_BYTES (4 * KIB)

struct restoration {
    struct engine *engine;
    struct arena names;
    struct found_array *arrays;
    size_t count, capacity, shard_count;
};

static bool append(struct restoration *restoration, struct found_array *array, struct error *err)
{
    const size_t name_bytes = strlen(array->name) + 1;
    char *name = arena_alloc(&restoration->names, name_bytes);

    if (!name)
        return error_no_memory(err);
    array->name = memcpy(name, array->name, name_bytes);
    if (restoration->count == restoration->capacity) {
        const size_t capacity = 2 * restoration->capacity + 16;
        struct found_array *arrays = realloc(restoration->arrays, capacity * sizeof *arrays);

        if (!arrays)
            return error_no_memory(err);
        restoration->arrays = arrays;
        restoration->capacity = capacity;
    }
    restoration->arrays[restoration->count++] = *array;
    return true;
}

static int home_of(const struct pool *pool, int saved_device)
{
    if (saved_device == SAVED_ON_HOST)
        return ON_HOST;
    return saved_device >= 0 && saved_device < pool->device_count ? saved_device : ANYWHERE;
}

static bool inspect_shards(struct restoration *restoration, const char *text,
                           struct found_array *array, struct error *err)
{
    const struct value_array *here = &array->layout.header.array;
    struct pool *pool = restoration->engine->pool;
    const struct saved_shards *shards = array->shards =
        saved_shards_read(text, &here->shape, pool, &restoration->names, err);

    if (!shards)
        return false;
    array->parts = arena_alloc(&restoration->names, (size_t)shards->count * sizeof *array->parts);
    for (int i = 0; array->parts && i < shards->count; i++) {
        const struct shape shape =
            sharding_shape(shards->sharding, &shards->shape, shards->first + i, 1);

        array->parts[i] = (struct packed){shape_bytes(&shape, here->dtype),
                                          saved_shards_device(shards, pool, i)->index};
    }
    restoration->shard_count += (size_t)shards->count;
    return array->parts || error_no_memory(err);
}

static bool inspect(void *context, const char *space, const struct saved_array *saved, int fd,
                    struct error *err)
{
    struct restoration *restoration = context;
    struct engine *engine = restoration->engine;
    struct found_array array = {.packed.home = home_of(engine->pool, saved->device),
                                .space = engine_namespace(engine, space, err),
                                .name = saved->name,
                                .expires_ms = saved->expires_ms};

    if (!array.space || !name_check(saved->name, NULL, err) ||
        !npy_file_inspect(fd, MAX((size_t)engine->limits.npy_header_bytes, OWN_HEADER_BYTES),
                          &array.layout, err)) {
        if (err->code == ERROR_INVALID_ARGUMENT || err->code == ERROR_TOO_LARGE)
            err->code = ERROR_INVALID_FORMAT;
        return false;
    }
    array.packed.size_bytes = npy_layout_bytes(&array.layout);
    return (!saved->shards || inspect_shards(restoration, saved->shards, &array, err)) &&
           append(restoration, &array, err);
}

static void notice(void *context, const char *message)
{
    engine_notice(((const struct restoration *)context)->engine, message);
}

static bool plan_places(struct restoration *restoration, struct error *err)
{
    struct pool *pool = restoration->engine->pool;
    struct packed **items =
        calloc(restoration->count + restoration->shard_count, sizeof(struct packed *));
    size_t count = 0, excess_bytes = 0;
    char message[160];

    if (!items)
        return error_no_memory(err);
    for (struct found_array *array = restoration->arrays;
         array < restoration->arrays + restoration->count; array++)
        for (int i = 0; !array->is_duplicate && i < (array->shards ? array->shards->count : 1); i++)
            items[count++] = array->shards ? &array->parts[i] : &array->packed;
    const bool ok = packing_solve(pool, items, count, &excess_bytes, err);
    free(items);
    if (!ok)
        error_prefix(err, "cannot load the arrays in --data-dir: ");
    if (excess_bytes > 0) {
        pool->host_budget_bytes += excess_bytes;
        snprintf(message, sizeof message,
                 "the persisted arrays fill the budgets so tightly that --host-memory is exceeded "
                 "by %zu bytes",
                 excess_bytes);
        notice(restoration, message);
    }
    return ok;
}

/* The device that the array belongs to from now on, or NULL for "host". */
static struct device *final_home(struct pool *pool, const struct packed *packed)
{
    const int index = packed->place == ON_HOST ? packed->home : packed->place;

    return index == ON_HOST || packed->size_bytes > pool->devices[index].ledger.budget_bytes
               ? NULL
               : &pool->devices[index];
}

/* One that belongs on a device, and has no room there, comes back as spilled. */
static struct buffer *create_buffer(struct engine *engine, const struct packed *packed,
                                    struct error *err)
{
    struct pool *pool = engine->pool;
    struct device *home = final_home(pool, packed);

    if (!home || packed->place != ON_HOST)
        return engine_create_buffer_at(engine,
                                       &(struct request){.caller = engine_default_caller(engine)},
                                       home, packed->size_bytes, err);
    struct buffer *buffer = buffer_create_host(pool, packed->size_bytes, PLACE_HEAP, err);
    if (buffer)
        buffer->home = home;
    return buffer;
}

static struct buffer *create_shards(struct engine *engine, const struct found_array *array,
                                    struct error *err)
{
    const struct saved_shards *saved = array->shards;
    struct buffer *whole =
        shards_create(engine->pool, array->layout.header.array.dtype, &saved->shape,
                      saved->sharding, saved->members.group ? &saved->members : NULL, err);

    for (int i = 0; whole && i < saved->count; i++) {
        whole->parts->items[i] = create_buffer(engine, &array->parts[i], err);
        if (!whole->parts->items[i]) {
            buffer_release(whole);
            return NULL;
        }
    }
    return whole;
}

static bool adopt_names(const struct found_array *original, struct buffer *buffer,
                        struct error *err)
{
    for (const struct found_array *array = original; array; array = array->next_duplicate) {
        const struct value_array *described = &array->layout.header.array;
        struct stored stored = {
            array->name,
            {buffer, described->dtype, array->shards ? array->shards->shape : described->shape},
            .expires_ms = array->expires_ms,
            .persisted = true,
            .merged = original->next_duplicate && !array->shards};

        if (!names_adopt(array->space, &stored, err))
            return false;
    }
    return true;
}

static bool load(struct engine *engine, const struct found_array *array, struct error *err)
{
    struct buffer *buffer = array->shards ? create_shards(engine, array, err)
                                          : create_buffer(engine, &array->packed, err);
    struct npy_rows rows = {.fd = -1};
    const bool ok = buffer && found_array_open(array, engine->data_dir, &rows, err) &&
                    npy_rows_load(&rows, engine, buffer, err) && adopt_names(array, buffer, err);

    npy_rows_close(&rows);
    buffer_release(buffer);
    if (!ok)
        error_prefix(err, "cannot load arrays/%s/%s.npy from --data-dir: ", array->space->name,
                     array->name);
    return ok;
}

/* An array that could not go home gives its new place to the names that are made from it, so two
 * files can name different homes for one buffer. Where that matters, serving beats placing. */
static bool plan(struct restoration *restoration, struct error *err)
{
    struct data_dir *dir = restoration->engine->data_dir;

    if (!duplicates_link(dir, restoration->arrays, restoration->count, err))
        return false;
    if (plan_places(restoration, err))
        return true;
    for (size_t i = 0; i < restoration->count; i++)
        restoration->arrays[i].packed.home = ANYWHERE;
    return duplicates_link(dir, restoration->arrays, restoration->count, err) &&
           plan_places(restoration, err);
}

static bool load_all(struct restoration *restoration, struct error *err)
{
    struct engine *engine = restoration->engine;

    if (restoration->count == 0)
        return true;
    if (!plan(restoration, err))
        return false;
    for (size_t i = 0; i < restoration->count; i++)
        if (!restoration->arrays[i].is_duplicate && !load(engine, &restoration->arrays[i], err))
            return false;
    name_costs_charge_restored(engine);
    return true;
}

static bool record_devices(const struct restoration *restoration, struct error *err)
{
    struct engine *engine = restoration->engine;

    for (size_t i = 0; i < restoration->count; i++) {
        const struct found_array *original = &restoration->arrays[i];

        if (original->is_duplicate)
            continue;
        const struct device *home = final_home(engine->pool, &original->packed);
        for (const struct found_array *array = original; array; array = array->next_duplicate)
            if (!data_dir_record_device(engine->data_dir, array->space->name, array->name,
                                        home ? home->index : SAVED_ON_HOST, err))
                return false;
    }
    return true;
}

/* The arrays keep the devices that they have just been given. A full disk only postpones this. */
static void upgrade(struct restoration *restoration)
{
    struct error err;

    if (record_devices(restoration, &err) && data_dir_upgrade(restoration->engine->data_dir, &err))
        return;
    error_prefix(&err, "--data-dir keeps its old format until the next start: ");
    notice(restoration, err.message);
}

bool restore_arrays(struct engine *engine, struct error *err)
{
    struct restoration restoration = {engine};
    const bool ok = data_dir_walk(engine->data_dir, inspect, notice, &restoration, err) &&
                    load_all(&restoration, err);

    if (ok && data_dir_is_old(engine->data_dir))
        upgrade(&restoration);
    free(restoration.arrays);
    arena_clear(&restoration.names);
    return ok;
}
