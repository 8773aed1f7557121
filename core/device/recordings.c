#include "core/device/recordings.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"

/* A backend may be only too busy to record, so it is asked again, ever more seldom. */
enum { RETRY_FACTOR = 8 };

struct entry {
    struct link link;
    struct backend_recording *recording;
    int task_count; /* once it has one */
    int64_t sightings, next_try;
    size_t key_count;
    uint64_t key[];
};

void recordings_init(struct recordings *recordings, const struct backend *backend)
{
    *recordings = (struct recordings){backend};
    link_init(&recordings->entries);
}

static void drop_oldest(struct recordings *recordings)
{
    struct entry *entry = LINK_OWNER(recordings->entries.next, struct entry, link);

    recordings->entries.next = entry->link.next;
    entry->link.next->previous = &recordings->entries;
    recordings->count--;
    recordings->task_count -= entry->task_count;
    if (entry->recording)
        recordings->backend->recording_destroy(entry->recording);
    free(entry);
}

void recordings_clear(struct recordings *recordings)
{
    while (recordings->count > 0)
        drop_oldest(recordings);
}

static struct entry *find_or_add(struct recordings *recordings, const struct sequence *sequence)
{
    const size_t key_bytes = sequence->key_count * sizeof *sequence->key;

    for (struct link *link = recordings->entries.previous; link != &recordings->entries;
         link = link->previous) {
        struct entry *entry = LINK_OWNER(link, struct entry, link);

        if (entry->key_count == sequence->key_count &&
            memcmp(entry->key, sequence->key, key_bytes) == 0) {
            list_move_to_end(&recordings->entries, link);
            return entry;
        }
    }
    struct entry *entry = malloc(sizeof *entry + key_bytes);
    if (!entry)
        return NULL;
    if (recordings->count == RECORDINGS_MAX_COUNT)
        drop_oldest(recordings);
    *entry = (struct entry){.next_try = sequence->patience, sequence->key_count};
    memcpy(entry->key, sequence->key, key_bytes);
    list_append(&recordings->entries, &entry->link);
    recordings->count++;
    return entry;
}

struct backend_recording *recordings_find(struct recordings *recordings,
                                          struct backend_device *device,
                                          const struct sequence *sequence)
{
    struct entry *entry = find_or_add(recordings, sequence);

    if (!entry || entry->recording || ++entry->sightings < entry->next_try)
        return entry ? entry->recording : NULL;
    entry->next_try = entry->sightings * RETRY_FACTOR;
    entry->recording = recordings->backend->record(device, sequence->fill, sequence->context);
    entry->task_count = entry->recording ? sequence->task_count : 0;
    recordings->task_count += entry->task_count;
    while (recordings->task_count > RECORDINGS_MAX_TASKS && recordings->count > 1)
        drop_oldest(recordings);
    return entry->recording;
}
