#include "engine/groups/groups.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/bind/name.h"
#include "engine/names/store.h"

enum { NAMELESS_GROUPS = 8, UNUSED_IDS = 64, RETIRE_TIMEOUT_MS = 5000 };

struct entry {
    struct link link;
    struct group *group;
    char name[NAME_MAX_BYTES + 1];
};

struct unused_id {
    struct link link;
    struct comm_id id;
};

struct groups {
    struct pool *pool;
    pthread_mutex_t mutex;
    struct link named;
    int64_t count, max_count;
    struct group *nameless[NAMELESS_GROUPS];
    unsigned next_nameless;
    struct last_resort resort; /* drops idle nameless groups */
    struct link unused_ids;    /* oldest first */
    int unused_id_count;
};

static bool holds_idle_memory(const struct group *group, const struct device *device)
{
    for (int i = 0; group && group->has_comms && group->references == 1 && i < group->devices.count;
         i++)
        if (group->devices.items[i] == device)
            return true;
    return false;
}

static bool drop_nameless(struct last_resort *resort, struct device *device)
{
    struct groups *groups = LINK_OWNER(&resort->link, struct groups, resort.link);
    struct group *idle = NULL;

    pthread_mutex_lock(&groups->mutex);
    for (unsigned i = 0; !idle && i < NAMELESS_GROUPS; i++) {
        struct group **place = &groups->nameless[(groups->next_nameless + i) % NAMELESS_GROUPS];

        if (holds_idle_memory(*place, device)) {
            idle = *place;
            *place = NULL;
        }
    }
    pthread_mutex_unlock(&groups->mutex);
    const bool found = idle != NULL;
    group_release(idle);
    return found;
}

struct groups *groups_create(struct pool *pool, int64_t max_count, struct error *err)
{
    struct groups *groups = calloc(1, sizeof *groups);

    if (!groups) {
        error_no_memory(err);
        return NULL;
    }
    groups->pool = pool;
    groups->max_count = max_count;
    pthread_mutex_init(&groups->mutex, NULL);
    link_init(&groups->named);
    link_init(&groups->unused_ids);
    groups->resort.drop = drop_nameless;
    pool_add_last_resort(pool, &groups->resort);
    return groups;
}

static void discard(struct entry *entry)
{
    if (!entry)
        return;
    group_break(entry->group, "this server has left it");
    group_release(entry->group);
    free(entry);
}

void groups_destroy(struct groups *groups)
{
    if (!groups)
        return;
    pool_remove_last_resort(groups->pool, &groups->resort);
    for (struct link *link = groups->named.next, *next; link != &groups->named; link = next) {
        next = link->next;
        discard(LINK_OWNER(link, struct entry, link));
    }
    for (int i = 0; i < NAMELESS_GROUPS; i++)
        group_release(groups->nameless[i]);
    for (struct link *link = groups->unused_ids.next, *next; link != &groups->unused_ids;
         link = next) {
        next = link->next;
        free(LINK_OWNER(link, struct unused_id, link));
    }
    pthread_mutex_destroy(&groups->mutex);
    free(groups);
}

static struct entry *find_entry(struct groups *groups, const char *name, struct error *err)
{
    for (struct link *link = groups->named.next; link != &groups->named; link = link->next)
        if (strcmp(LINK_OWNER(link, struct entry, link)->name, name) == 0)
            return LINK_OWNER(link, struct entry, link);
    error_record(err, ERROR_NOT_FOUND, "group", "this server is in no group named \"%s\"", name);
    return NULL;
}

static struct entry *take_entry(struct groups *groups, const char *name, struct error *err)
{
    struct entry *entry = find_entry(groups, name, err);

    if (entry) {
        link_remove(&entry->link);
        groups->count--;
    }
    return entry;
}

struct group *groups_find(struct groups *groups, const char *name, struct error *err)
{
    pthread_mutex_lock(&groups->mutex);
    const struct entry *entry = find_entry(groups, name, err);
    struct group *group = entry ? group_retain(entry->group) : NULL;
    pthread_mutex_unlock(&groups->mutex);
    return group;
}

struct group *groups_make_local(struct groups *groups, const struct device_list *devices,
                                struct error *err)
{
    bool distinct = devices->count > 1;

    for (int i = 0; i < devices->count; i++)
        for (int j = 0; j < i; j++)
            distinct &= devices->items[i]->ordinal != devices->items[j]->ordinal;
    return group_create(groups->pool, devices, devices->count, 0, distinct, err);
}

static bool has_devices(const struct group *group, const struct device_list *devices)
{
    return group && group->devices.count == devices->count &&
           memcmp(group->devices.items, devices->items,
                  (size_t)devices->count * sizeof(struct device *)) == 0;
}

/* The group is listed before it is formed, so that calls that come together share it. */
struct group *groups_of_devices(struct groups *groups, const struct device_list *devices,
                                struct scheduler *scheduler, const struct request *request,
                                struct error *err)
{
    struct group *group = NULL, *oldest = NULL;

    pthread_mutex_lock(&groups->mutex);
    for (int i = 0; !group && i < NAMELESS_GROUPS; i++)
        if (has_devices(groups->nameless[i], devices) && !group_is_broken(groups->nameless[i]))
            group = group_retain(groups->nameless[i]);
    if (!group && (group = groups_make_local(groups, devices, err))) {
        struct group **place = &groups->nameless[groups->next_nameless++ % NAMELESS_GROUPS];

        oldest = *place;
        *place = group_retain(group);
    }
    pthread_mutex_unlock(&groups->mutex);
    group_release(oldest);
    if (group && group_form(group, NULL, scheduler, request, err))
        return group;
    group_release(group);
    return NULL;
}

/* NCCL keeps a thread and a listener for an id until its ranks have come, and offers no other way
 * to end them than to be those ranks. */
static void retire_id(struct groups *groups, const struct comm_id *id)
{
    const struct device_list alone = {1, {&groups->pool->devices[0]}};
    struct request request = {0};
    struct error ignored;
    struct group *group = group_create(groups->pool, &alone, 1, 0, true, &ignored);

    request_limit_time(&request, RETIRE_TIMEOUT_MS);
    if (group)
        group_form(group, id, NULL, &request, &ignored);
    group_release(group);
}

/* Needs the mutex. */
static struct unused_id *take_id(struct groups *groups, struct link *link)
{
    link_remove(link);
    groups->unused_id_count--;
    return LINK_OWNER(link, struct unused_id, link);
}

bool groups_make_id(struct groups *groups, struct comm_id *id, struct error *err)
{
    struct unused_id *newest = malloc(sizeof *newest), *oldest = NULL;

    if (!newest)
        return error_no_memory(err);
    if (!groups->pool->backend->comm_make_id(id, err)) {
        free(newest);
        return false;
    }
    newest->id = *id;
    pthread_mutex_lock(&groups->mutex);
    list_append(&groups->unused_ids, &newest->link);
    if (++groups->unused_id_count > UNUSED_IDS)
        oldest = take_id(groups, groups->unused_ids.next);
    pthread_mutex_unlock(&groups->mutex);
    if (oldest)
        retire_id(groups, &oldest->id);
    free(oldest);
    return true;
}

void groups_use_id(struct groups *groups, const struct comm_id *id)
{
    pthread_mutex_lock(&groups->mutex);
    struct link *link = groups->unused_ids.next;
    while (link != &groups->unused_ids &&
           memcmp(&LINK_OWNER(link, struct unused_id, link)->id, id, sizeof *id) != 0)
        link = link->next;
    if (link != &groups->unused_ids)
        free(take_id(groups, link));
    pthread_mutex_unlock(&groups->mutex);
}

/* Needs the mutex. */
static bool has_room_for(struct groups *groups, const char *name, struct error *err)
{
    return groups->count < groups->max_count || find_entry(groups, name, err) ||
           error_set(err, ERROR_TOO_LARGE, "group",
                     "the server is in %" PRId64 " groups; leave one, or raise --max-groups",
                     groups->max_count);
}

bool groups_check_room(struct groups *groups, const char *name, struct error *err)
{
    pthread_mutex_lock(&groups->mutex);
    const bool has_room = has_room_for(groups, name, err);
    pthread_mutex_unlock(&groups->mutex);
    return has_room;
}

bool groups_put(struct groups *groups, const char *name, struct group *group, struct error *err)
{
    struct entry *entry = malloc(sizeof *entry);

    if (!entry)
        return error_no_memory(err);
    snprintf(entry->name, sizeof entry->name, "%s", name);
    entry->group = group_retain(group);
    pthread_mutex_lock(&groups->mutex);
    const bool has_room = has_room_for(groups, name, err);
    struct entry *old = has_room ? take_entry(groups, name, err) : NULL;
    if (has_room) {
        list_append(&groups->named, &entry->link);
        groups->count++;
    }
    pthread_mutex_unlock(&groups->mutex);
    discard(has_room ? old : entry);
    return has_room;
}

bool groups_remove(struct groups *groups, const char *name, struct error *err)
{
    pthread_mutex_lock(&groups->mutex);
    struct entry *entry = take_entry(groups, name, err);
    pthread_mutex_unlock(&groups->mutex);
    const bool found = entry != NULL;
    discard(entry);
    return found;
}

void groups_visit(struct groups *groups, void (*visit)(const char *, struct group *, void *),
                  void *context)
{
    pthread_mutex_lock(&groups->mutex);
    for (struct link *link = groups->named.next; link != &groups->named; link = link->next) {
        const struct entry *entry = LINK_OWNER(link, struct entry, link);

        visit(entry->name, entry->group, context);
    }
    pthread_mutex_unlock(&groups->mutex);
}
