#include "engine/namespaces.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "engine/bind/name.h"
#include "engine/groups/groups.h"
#include "engine/names/store.h"
#include "engine/program/function_table.h"

bool engine_check_namespace(const char *name, struct error *err)
{
    return (name_check(name, NULL, err) && strlen(name) <= NAMESPACE_MAX_BYTES) ||
           error_invalid(err, NULL,
                         "a namespace must match [A-Za-z0-9_][A-Za-z0-9_.-]{0,%d}, and not be NaN "
                         "or Infinity",
                         NAMESPACE_MAX_BYTES - 1);
}

static void namespace_destroy(struct name_space *space)
{
    groups_destroy(space->groups);
    function_table_destroy(space->functions);
    store_destroy(space->store);
    pthread_mutex_destroy(&space->writing);
    turns_destroy(&space->turns);
    free(space);
}

static struct name_space *namespace_create(struct pool *pool, struct shared_limits *shared,
                                           const char *name, int64_t max_groups, struct error *err)
{
    uint64_t id;

    if (!engine_check_namespace(name, err))
        return NULL;
    if (getrandom(&id, sizeof id, 0) != sizeof id) {
        error_record(err, ERROR_INTERNAL, NULL, "the system has no random numbers for an id");
        return NULL;
    }
    struct name_space *space = calloc(1, sizeof *space);
    if (!space) {
        error_no_memory(err);
        return NULL;
    }
    snprintf(space->name, sizeof space->name, "%s", name);
    space->id = id >> 11; /* 53 bits, which JavaScript can hold */
    space->share.limits = shared;
    pthread_mutex_init(&space->writing, NULL);
    link_init(&space->jobs.known);
    link_init(&space->jobs.queued);
    link_init(&space->jobs.finished);
    link_init(&space->jobs.turn);
    turns_init(&space->turns);
    space->next_expiry_ms = INT64_MAX;
    space->store = store_create(err);
    space->groups = groups_create(pool, max_groups, err);
    space->functions = function_table_create(err);
    if (space->store && space->groups && space->functions)
        return space;
    namespace_destroy(space);
    return NULL;
}

struct share *namespace_share(struct name_space *space)
{
    return &space->share;
}

int64_t namespace_version(struct name_space *space, const char *name)
{
    store_lock(space->store);
    const int64_t version = store_version(space->store, name);
    store_unlock(space->store);
    return version;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static struct name_space *add_namespace(struct engine *engine, const char *name, struct error *err)
{
    struct name_space *space =
        namespace_create(engine->pool, &engine->shared, name, engine->limits.max_groups, err);

    if (!space)
        return NULL;
    if (!tsearch(space, &engine->namespaces_by_name, compare_names)) {
        namespace_destroy(space);
        error_no_memory(err);
        return NULL;
    }
    space->next = engine->spaces;
    engine->spaces = space;
    return space;
}

struct name_space *engine_namespace(struct engine *engine, const char *name, struct error *err)
{
    pthread_mutex_lock(&engine->namespaces_mutex);
    struct name_space *const *found = tfind(name, &engine->namespaces_by_name, compare_names);
    struct name_space *space = found ? *found : add_namespace(engine, name, err);
    pthread_mutex_unlock(&engine->namespaces_mutex);
    return space;
}

void engine_destroy_namespaces(struct engine *engine)
{
    for (struct name_space *space = engine->spaces, *next; space; space = next) {
        next = space->next;
        tdelete(space, &engine->namespaces_by_name, compare_names);
        namespace_destroy(space);
    }
}

struct shared_limits *engine_shared_limits(struct engine *engine)
{
    return &engine->shared;
}

struct caller engine_default_caller(const struct engine *engine)
{
    return (struct caller){engine->default_namespace, ROLE_ADMIN, -1, true};
}
