#include "engine/groups/group.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/device/transfer.h"

struct offer {
    struct link link;
    int rank;
    const struct exchange *exchange;
    enum { OFFER_OPEN, OFFER_TAKEN, OFFER_DONE } state;
};

static void break_locked(struct group *group, const char *reason)
{
    if (group->broken)
        return;
    group->broken = true;
    snprintf(group->reason, sizeof group->reason, "%.199s", reason);
    if (group->has_comms)
        group->pool->backend->comm_destroy(group->comms, group->devices.count);
}

void group_break(struct group *group, const char *reason)
{
    pthread_mutex_lock(&group->mutex);
    break_locked(group, reason);
    pthread_mutex_unlock(&group->mutex);
}

bool group_is_broken(struct group *group)
{
    pthread_mutex_lock(&group->mutex);
    const bool broken = group->broken;
    pthread_mutex_unlock(&group->mutex);
    return broken;
}

static bool is_sound(const struct group *group, struct error *err)
{
    return !group->broken || error_set(err, ERROR_COLLECTIVE_FAILED, "group",
                                       "the group is broken (%s); form it again", group->reason);
}

/* Communicators can only be polled, so every wait here is. It drops the mutex for a time that
 * grows with the wait, which keeps both short waits quick and long ones cheap. */
static bool pause_locked(struct group *group, int64_t since_us, const struct request *request,
                         struct error *err)
{
    const int64_t waited_us = monotonic_us() - since_us;

    pthread_mutex_unlock(&group->mutex);
    if (waited_us < 200)
        sched_yield();
    else
        usleep((useconds_t)MIN(waited_us / 256, 2000));
    const bool wanted = request_is_wanted(request, err);
    pthread_mutex_lock(&group->mutex);
    return wanted && is_sound(group, err);
}

static bool give_up_locked(struct group *group, struct error *err)
{
    break_locked(group, err->code == ERROR_TIMEOUT ? "a rank did not answer by the deadline"
                                                   : err->message);
    return err->code != ERROR_CANCELLED && err->code != ERROR_DEVICE_LOST && is_sound(group, err);
}

static bool await_locked(struct group *group, int first, int count, const struct request *request,
                         struct error *err)
{
    const int64_t since_us = monotonic_us();

    for (;;) {
        bool busy = false;

        for (int i = first; i < first + count; i++) {
            const enum comm_state state = group->pool->backend->comm_poll(group->comms[i], err);

            if (state == COMM_FAILED)
                return give_up_locked(group, err);
            busy |= state == COMM_BUSY;
        }
        if (!busy)
            return true;
        if (!pause_locked(group, since_us, request, err))
            return give_up_locked(group, err);
    }
}

static bool run_works(struct group *group, int first, struct collective_work *works, int count,
                      const struct request *request, struct error *err)
{
    pthread_mutex_lock(&group->mutex);
    bool ok = is_sound(group, err);
    for (int i = 0; i < count; i++)
        works[i].comm = group->comms[first + i];
    if (ok)
        ok = group->pool->backend->comm_start(works, count, err)
                 ? await_locked(group, first, count, request, err)
                 : give_up_locked(group, err);
    pthread_mutex_unlock(&group->mutex);
    return ok;
}

bool group_run_all(struct group *group, struct collective_work *works,
                   const struct request *request, struct error *err)
{
    return run_works(group, 0, works, group->devices.count, request, err);
}

static bool open_comms(struct group *group, const struct comm_id *id, const struct request *request,
                       struct error *err)
{
    struct backend_device *handles[POOL_MAX_DEVICES];
    const struct comm_request wish = {*id, group->world_size, group->first_rank,
                                      group->devices.count, handles};

    for (int i = 0; i < wish.local_count; i++)
        handles[i] = group->devices.items[i]->handle;
    group->has_comms = true;
    pthread_mutex_lock(&group->mutex);
    const bool ok = group->pool->backend->comm_create(&wish, group->comms, err) &&
                    await_locked(group, 0, wish.local_count, request, err);
    pthread_mutex_unlock(&group->mutex);
    if (!ok && group->broken && err->code == ERROR_COLLECTIVE_FAILED)
        error_record(err, err->code, NULL,
                     "the group did not form (%s); every node must join at the same time, with one "
                     "new unique_id and distinct ranks",
                     group->reason);
    return ok;
}

struct group *group_create(struct pool *pool, const struct device_list *devices,
                           const struct comm_id *id, int world_size, int first_rank,
                           const struct request *request, struct error *err)
{
    struct group *group = malloc(sizeof *group);

    if (!group) {
        error_no_memory(err);
        return NULL;
    }
    *group = (struct group){pool, world_size, first_rank, *devices, .references = 1};
    pthread_mutex_init(&group->mutex, NULL);
    link_init(&group->offers);
    group->proposals = pool->backend->pinned_alloc(
        devices->items[0]->handle,
        (size_t)devices->count * (size_t)(1 + world_size) * sizeof *group->proposals, err);
    if (group->proposals && (!id || open_comms(group, id, request, err)))
        return group;
    group_release(group);
    return NULL;
}

struct group *group_retain(struct group *group)
{
    group->references++;
    return group;
}

void group_release(struct group *group)
{
    if (!group || --group->references > 0)
        return;
    break_locked(group, "");
    for (int i = 0; i < group->parcel_count; i++) {
        buffer_release(group->parcels[i].array.buffer);
        transit_clear(&group->parcels[i].transit);
    }
    group->pool->backend->pinned_free(group->proposals);
    pthread_mutex_destroy(&group->mutex);
    free(group);
}

bool group_take_turn(struct group *group, rank_set ranks, const struct request *request,
                     struct error *err)
{
    const int64_t since_us = monotonic_us();

    pthread_mutex_lock(&group->mutex);
    bool ok = is_sound(group, err);
    while (ok && group->busy & ranks)
        ok = pause_locked(group, since_us, request, err);
    if (ok)
        group->busy |= ranks;
    pthread_mutex_unlock(&group->mutex);
    return ok;
}

void group_end_turn(struct group *group, rank_set ranks)
{
    pthread_mutex_lock(&group->mutex);
    group->busy &= ~ranks;
    pthread_mutex_unlock(&group->mutex);
}

struct proposal *group_proposals(const struct group *group, int local_rank)
{
    return group->proposals + (ptrdiff_t)local_rank * (1 + group->world_size);
}

static bool deliver(const struct group *group, const struct offer *from, const struct offer *to,
                    struct error *err)
{
    struct device *device = group->devices.items[to->rank - group->first_rank];
    const size_t size_bytes = MIN(from->exchange->sent_bytes, to->exchange->received_bytes);

    return transfer_pinned(device, device->upload,
                           copy_flat(to->exchange->received, from->exchange->sent, size_bytes),
                           err);
}

static bool take_offer_locked(struct group *group, const struct offer *mine, struct offer *theirs,
                              struct error *err)
{
    link_remove(&theirs->link);
    theirs->state = OFFER_TAKEN;
    pthread_mutex_unlock(&group->mutex);
    const bool ok = deliver(group, mine, theirs, err) && deliver(group, theirs, mine, err);
    pthread_mutex_lock(&group->mutex);
    theirs->state = OFFER_DONE;
    return ok || give_up_locked(group, err);
}

/* The second of the two ranks to arrive copies both ways. */
static bool exchange_locked(struct group *group, struct offer *mine, const struct request *request,
                            struct error *err)
{
    const int64_t since_us = monotonic_us();
    bool ok = true;

    for (struct link *link = group->offers.next; link != &group->offers; link = link->next) {
        struct offer *theirs = LINK_OWNER(link, struct offer, link);

        if (theirs->rank == mine->exchange->peer && theirs->exchange->peer == mine->rank)
            return take_offer_locked(group, mine, theirs, err);
    }
    list_append(&group->offers, &mine->link);
    while (mine->state == OFFER_TAKEN || (ok && mine->state == OFFER_OPEN))
        ok = pause_locked(group, since_us, request, err);
    link_remove(&mine->link);
    return mine->state == OFFER_DONE ? is_sound(group, err) : give_up_locked(group, err);
}

/* The lower rank's bytes come first in both lists. */
static bool exchange_remotely(struct group *group, int local_rank, const struct exchange *exchange,
                              const struct request *request, struct error *err)
{
    const struct comm_transfer halves[] = {
        {exchange->peer, false, (void *)exchange->sent, exchange->sent_bytes},
        {exchange->peer, true, exchange->received, exchange->received_bytes},
    };
    const int first = group->first_rank + local_rank > exchange->peer;
    struct comm_transfer transfers[2];
    struct collective_work work = {.kind = COLLECTIVE_TRANSFERS, .transfers = transfers};

    for (int i = 0; i < 2; i++)
        if (halves[i ^ first].size_bytes > 0)
            transfers[work.transfer_count++] = halves[i ^ first];
    return run_works(group, local_rank, &work, 1, request, err);
}

bool group_exchange(struct group *group, int local_rank, const struct exchange *exchange,
                    const struct request *request, struct error *err)
{
    struct offer mine = {.rank = group->first_rank + local_rank, .exchange = exchange};

    if (exchange->peer < group->first_rank ||
        exchange->peer >= group->first_rank + group->devices.count)
        return exchange_remotely(group, local_rank, exchange, request, err);
    pthread_mutex_lock(&group->mutex);
    const bool ok = is_sound(group, err) && exchange_locked(group, &mine, request, err);
    pthread_mutex_unlock(&group->mutex);
    return ok;
}

bool group_post_parcel(struct group *group, struct parcel parcel, const struct caller *sender,
                       struct error *err)
{
    if (!transit_add(&parcel.transit, sender, parcel.array.buffer->size_bytes, err))
        return false;
    pthread_mutex_lock(&group->mutex);
    const bool has_room = group->parcel_count < GROUP_MAX_PARCELS;
    if (has_room) {
        group->parcels[group->parcel_count++] = parcel;
        buffer_retain(parcel.array.buffer);
    } else {
        transit_clear(&parcel.transit);
    }
    pthread_mutex_unlock(&group->mutex);
    return has_room || error_set(err, ERROR_OVERLOADED, NULL,
                                 "%d arrays that ranks sent to themselves are waiting for recv",
                                 GROUP_MAX_PARCELS);
}

static struct parcel *find_parcel(struct group *group, int rank)
{
    for (int i = 0; i < group->parcel_count; i++)
        if (group->parcels[i].rank == rank)
            return &group->parcels[i];
    return NULL;
}

bool group_take_parcel(struct group *group, struct parcel *parcel, const struct request *request,
                       struct error *err)
{
    const int64_t since_us = monotonic_us();

    pthread_mutex_lock(&group->mutex);
    struct parcel *found = find_parcel(group, parcel->rank);
    while (!found && pause_locked(group, since_us, request, err))
        found = find_parcel(group, parcel->rank);
    const bool ok = found && (found->tag == parcel->tag ||
                              error_invalid(err, "tag", "the array was sent with a different tag"));
    if (ok) {
        transit_clear(&found->transit);
        *parcel = *found;
        memmove(found, found + 1,
                (size_t)(group->parcels + --group->parcel_count - found) * sizeof *found);
    }
    pthread_mutex_unlock(&group->mutex);
    return ok;
}
