#include "engine/base/namespace.h"

#include <inttypes.h>

const char *const role_names[] = {"read", "write", "admin", NULL};

bool caller_may(const struct caller *caller, enum role needed, const char *action,
                struct error *err)
{
    return caller->role >= needed ||
           error_set(err, ERROR_FORBIDDEN, NULL, "the role \"%s\" may not %s; that takes \"%s\"",
                     role_names[caller->role], action, role_names[needed]);
}

static bool refuse_quota(const struct caller *caller, int64_t bytes, struct error *err)
{
    const int64_t kept_bytes = caller->space->kept_bytes;

    error_record(err, ERROR_TOO_LARGE, NULL,
                 "keeping %" PRId64 " more bytes would pass the quota of %" PRId64
                 ", of which %" PRId64
                 " are in use; delete arrays, functions, uploads or finished jobs",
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
    int64_t kept_bytes = caller->space->kept_bytes;

    do {
        if (bytes > 0 && caller->quota_bytes >= 0 && kept_bytes + bytes > caller->quota_bytes)
            return refuse_quota(caller, bytes, err);
    } while (
        !atomic_compare_exchange_weak(&caller->space->kept_bytes, &kept_bytes, kept_bytes + bytes));
    return true;
}
