#include "engine/groups/group.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/device/transfer.h"
#include "engine/groups/comm_memory.h"

/* What NCCL gets for a step in which no other server takes part, however impatient the caller. */
enum { LOCAL_PATIENCE_MS = 120000 };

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
    snprintf(group->reason, sizeof group->reason, "%.399s", reason);
    if (group->started_us)
        group->pool->backend->comm_destroy(group->comms, group->devices.count);
    comm_memory_refund(&group->devices, group->comm_bytes);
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

/* COMM_BUSY means that the wait was given up. */
static enum comm_state poll_locked(struct group *group, int first, int count,
                                   const struct request *request, struct error *err)
{
    const int64_t since_us = monotonic_us();

    for (;;) {
        bool busy = false;

        for (int i = first; i < first + count; i++) {
            const enum comm_state state = group->pool->backend->comm_poll(group->comms[i], err);

            if (state == COMM_FAILED)
                return state;
            busy |= state == COMM_BUSY;
        }
        if (!busy || !pause_locked(group, since_us, request, err))
            return busy ? COMM_BUSY : COMM_IDLE;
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
        ok = (group->pool->backend->comm_start(works, count, err) &&
              poll_locked(group, first, count, request, err) == COMM_IDLE) ||
             give_up_locked(group, err);
    pthread_mutex_unlock(&group->mutex);
    return ok;
}

static bool try_to_take_gpus(struct pool *pool, uint32_t gpus)
{
    uint32_t taken = pool->collective_gpus;

    return !(taken & gpus) &&
           atomic_compare_exchange_strong(&pool->collective_gpus, &taken, taken | gpus);
}

/* Two collectives deadlock if their GPUs start them in different orders, so they take turns. And
 * NCCL connects the GPUs in the first of each kind: were that aborted, the next would start over.
 */
static bool run_locally(struct group *group, struct collective_work *works,
                        const struct request *request, struct error *err)
{
    const int64_t since_us = monotonic_us();
    struct request patient = {0};
    uint32_t gpus = 0;
    bool ok = true;

    for (int i = 0; i < group->devices.count; i++)
        gpus |= UINT32_C(1) << group->devices.items[i]->ordinal % 32;
    pthread_mutex_lock(&group->mutex);
    while (ok && !try_to_take_gpus(group->pool, gpus))
        ok = pause_locked(group, since_us, request, err);
    pthread_mutex_unlock(&group->mutex);
    if (!ok)
        return false;
    request_limit_time(&patient, LOCAL_PATIENCE_MS);
    patient.deadline_us = MAX(patient.deadline_us, request->deadline_us);
    ok = run_works(group, 0, works, group->devices.count, &patient, err);
    group->pool->collective_gpus &= ~gpus;
    return ok;
}

bool group_run_all(struct group *group, struct collective_work *works,
                   const struct request *request, struct error *err)
{
    return group->devices.count == group->world_size
               ? run_locally(group, works, request, err)
               : run_works(group, 0, works, group->devices.count, request, err);
}

/* Making room may wait for other calls, so it happens outside the mutex. */
static bool start_comms(struct group *group, const struct comm_id *id, struct scheduler *scheduler,
                        const struct request *request, struct error *err)
{
    const struct backend *backend = group->pool->backend;
    struct backend_device *handles[POOL_MAX_DEVICES];
    struct comm_request wish = {
        .world_size = group->world_size, group->first_rank, group->devices.count, handles};
    size_t bytes[POOL_MAX_DEVICES];

    if (id)
        wish.id = *id;
    for (int i = 0; i < wish.local_count; i++)
        handles[i] = group->devices.items[i]->handle;
    if (!comm_memory_charge(scheduler, &group->devices, group->world_size, bytes, request, err))
        return false;
    pthread_mutex_lock(&group->mutex);
    bool ok = is_sound(group, err) && (id || backend->comm_make_id(&wish.id, err));
    if (ok) {
        memcpy(group->comm_bytes, bytes, (size_t)wish.local_count * sizeof *bytes);
        group->started_us = monotonic_us();
        ok = backend->comm_create(&wish, group->comms, err);
        if (!ok)
            break_locked(group, err->message);
    } else {
        comm_memory_refund(&group->devices, bytes);
    }
    pthread_mutex_unlock(&group->mutex);
    return ok;
}

static bool await_comms(struct group *group, bool is_local, const struct request *request,
                        struct error *err)
{
    pthread_mutex_lock(&group->mutex);
    const enum comm_state state = is_sound(group, err)
                                      ? poll_locked(group, 0, group->devices.count, request, err)
                                      : COMM_FAILED;
    if (state == COMM_IDLE) {
        group->is_formed = true;
    } else if (state == COMM_BUSY && is_local &&
               (monotonic_us() - group->started_us) / 1000 < LOCAL_PATIENCE_MS) {
        error_prefix(err, "the communicators are still starting: ");
    } else if (!give_up_locked(group, err) && err->code == ERROR_COLLECTIVE_FAILED) {
        error_record(err, err->code, NULL, "the group did not form (%s)%s", group->reason,
                     is_local ? ""
                              : "; every node must join at the same time, with one new unique_id "
                                "and distinct ranks");
    }
    pthread_mutex_unlock(&group->mutex);
    return state == COMM_IDLE;
}

bool group_form(struct group *group, const struct comm_id *id, struct scheduler *scheduler,
                const struct request *request, struct error *err)
{
    if (group->is_formed)
        return true;
    if (!group_take_turn(group, UINT32_MAX, request, err))
        return false;
    const bool ok = group->is_formed ||
                    ((group->started_us || start_comms(group, id, scheduler, request, err)) &&
                     await_comms(group, !id, request, err));
    group_end_turn(group, UINT32_MAX);
    return ok;
}

struct group *group_create(struct pool *pool, const struct device_list *devices, int world_size,
                           int first_rank, bool has_comms, struct error *err)
{
    struct group *group = malloc(sizeof *group);

    if (!group) {
        error_no_memory(err);
        return NULL;
    }
    *group = (struct group){pool,
                            world_size,
                            first_rank,
                            *devices,
                            has_comms,
                            .references = 1,
                            .is_formed = !has_comms};
    pthread_mutex_init(&group->mutex, NULL);
    link_init(&group->offers);
    group->proposals = pool->backend->pinned_alloc(
        devices->items[0]->handle,
        (size_t)devices->count * (size_t)(1 + world_size) * sizeof *group->proposals, err);
    if (group->proposals)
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
