#include "engine/tenant.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

const char *const role_names[] = {"read", "write", "admin", NULL};

bool engine_check_namespace(const char *name, struct error *err)
{
    return (engine_check_name(name, NULL, err) && strlen(name) <= TENANT_NAME_MAX_BYTES) ||
           error_invalid(err, NULL,
                         "a namespace must match [A-Za-z0-9_][A-Za-z0-9_.-]{0,%d}, and not be NaN "
                         "or Infinity",
                         TENANT_NAME_MAX_BYTES - 1);
}

struct tenant *tenant_create(struct pool *pool, struct shared_limits *shared, const char *name,
                             int64_t max_groups, struct error *err)
{
    uint64_t id;

    if (!engine_check_namespace(name, err))
        return NULL;
    if (getrandom(&id, sizeof id, 0) != sizeof id) {
        error_record(err, ERROR_INTERNAL, NULL, "the system has no random numbers for an id");
        return NULL;
    }
    struct tenant *tenant = calloc(1, sizeof *tenant);
    if (!tenant) {
        error_no_memory(err);
        return NULL;
    }
    snprintf(tenant->name, sizeof tenant->name, "%s", name);
    tenant->id = id >> 11; /* 53 bits, which JavaScript can hold */
    tenant->share.limits = shared;
    pthread_mutex_init(&tenant->writing, NULL);
    link_init(&tenant->jobs.known);
    link_init(&tenant->jobs.queued);
    link_init(&tenant->jobs.finished);
    link_init(&tenant->jobs.turn);
    turns_init(&tenant->turns);
    tenant->next_expiry_ms = INT64_MAX;
    tenant->store = store_create(err);
    tenant->groups = groups_create(pool, max_groups, err);
    if (tenant->store && tenant->groups)
        return tenant;
    tenant_destroy(tenant);
    return NULL;
}

void tenant_destroy(struct tenant *tenant)
{
    groups_destroy(tenant->groups);
    store_destroy(tenant->store);
    pthread_mutex_destroy(&tenant->writing);
    turns_destroy(&tenant->turns);
    free(tenant);
}

struct share *tenant_share(struct tenant *tenant)
{
    return &tenant->share;
}

int64_t tenant_version(struct tenant *tenant, const char *name)
{
    store_lock(tenant->store);
    const struct stored *stored = store_find(tenant->store, name);
    const int64_t version = stored && !stored_has_expired(stored) ? stored->version : 0;
    store_unlock(tenant->store);
    return version;
}

bool caller_may(const struct caller *caller, enum role needed, const char *action,
                struct error *err)
{
    return caller->role >= needed ||
           error_set(err, ERROR_FORBIDDEN, NULL, "the role \"%s\" may not %s; that takes \"%s\"",
                     role_names[caller->role], action, role_names[needed]);
}

static bool refuse_quota(const struct caller *caller, int64_t bytes, struct error *err)
{
    const int64_t kept_bytes = caller->tenant->kept_bytes;

    error_record(err, ERROR_TOO_LARGE, NULL,
                 "keeping %" PRId64 " more bytes would pass the quota of %" PRId64
                 ", of which %" PRId64 " are in use; delete arrays, uploads or finished jobs",
                 bytes, caller->quota_bytes, kept_bytes);
    error_add_detail(err, "needed_bytes", bytes);
    error_add_detail(err, "free_bytes", MAX(caller->quota_bytes - kept_bytes, 0));
    return false;
}

bool caller_could_keep(const struct caller *caller, size_t size_bytes, struct error *err)
{
    return caller_may(caller, ROLE_WRITE, "keep arrays", err) &&
           (caller->quota_bytes < 0 || (int64_t)size_bytes <= caller->quota_bytes ||
            refuse_quota(caller, (int64_t)size_bytes, err));
}

bool caller_charge(const struct caller *caller, int64_t bytes, struct error *err)
{
    int64_t kept_bytes = caller->tenant->kept_bytes;

    do {
        if (bytes > 0 && caller->quota_bytes >= 0 && kept_bytes + bytes > caller->quota_bytes)
            return refuse_quota(caller, bytes, err);
    } while (!atomic_compare_exchange_weak(&caller->tenant->kept_bytes, &kept_bytes,
                                           kept_bytes + bytes));
    return true;
}
