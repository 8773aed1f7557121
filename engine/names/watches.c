#include "engine/names/watches.h"

#include <string.h>

#include "core/base/util.h"

static struct link *bucket_of(struct watches *watches, const char *name)
{
    return &watches->buckets[hash_bytes(HASH_SEED, name, strlen(name)) % WATCH_BUCKETS];
}

void watches_init(struct watches *watches)
{
    watches->count = 0;
    for (int i = 0; i < WATCH_BUCKETS; i++)
        link_init(&watches->buckets[i]);
}

void watches_add(struct watches *watches, struct watch *watch)
{
    list_append(bucket_of(watches, watch->name), &watch->link);
    watches->count++;
}

void watches_wake(struct watches *watches, struct watch *watch)
{
    if (link_is_alone(&watch->link))
        return;
    link_remove(&watch->link);
    watches->count--;
    watch->wake(watch->context);
}

void watches_note_version(struct watches *watches, const char *name, int64_t version)
{
    if (watches->count == 0)
        return;
    const struct link *head = bucket_of(watches, name);
    for (struct link *link = head->next, *next; link != head; link = next) {
        struct watch *watch = LINK_OWNER(link, struct watch, link);

        next = link->next;
        if (watch->after == version || strcmp(watch->name, name) != 0)
            continue;
        watch->has_changed = true;
        watches_wake(watches, watch);
    }
}

void watches_wake_all(struct watches *watches)
{
    for (struct link *head = watches->buckets; head < watches->buckets + WATCH_BUCKETS; head++)
        while (!link_is_alone(head))
            watches_wake(watches, LINK_OWNER(head->next, struct watch, link));
}
