#include "server/devices.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/log.h"

static bool is_usable(const struct backend *backend, int ordinal, struct error *err)
{
    return !backend->device_is_usable || backend->device_is_usable(ordinal, err);
}

static bool has_usable(const struct backend *backend, struct error *err)
{
    for (int ordinal = backend->device_count(err) - 1; ordinal >= 0; ordinal--)
        if (is_usable(backend, ordinal, err))
            return true;
    return false;
}

static bool add_ordinal(struct pool_options *pool, int ordinal, struct error *err)
{
    if (pool->device_count == POOL_MAX_DEVICES)
        return error_invalid(err, NULL, "a pool holds at most %d devices; list fewer",
                             POOL_MAX_DEVICES);
    pool->ordinals[pool->device_count++] = ordinal;
    return true;
}

static bool add_usable(struct pool_options *pool, int count, struct error *err)
{
    if (!has_usable(pool->backend, err))
        return false;
    for (int ordinal = 0; ordinal < count; ordinal++)
        if (!is_usable(pool->backend, ordinal, err))
            log_line(LOG_WARNING, "leaving a device out: %s", err->message);
        else if (!add_ordinal(pool, ordinal, err))
            return false;
    return true;
}

/* `ordinal` is -1 for every usable device of the backend. */
static bool add_devices(struct pool_options *pool, const struct backend *backend, long ordinal,
                        struct error *err)
{
    if (pool->backend && pool->backend != backend)
        return error_invalid(err, NULL, "a pool has one backend; list only %s or only %s devices",
                             pool->backend->name, backend->name);
    const int count = backend->device_count(err);
    if (count == 0)
        return false;
    if (ordinal >= count)
        return error_invalid(err, NULL, "there is no %s:%ld; the last is %s:%d", backend->name,
                             ordinal, backend->name, count - 1);
    pool->backend = backend;
    return ordinal < 0
               ? add_usable(pool, count, err)
               : is_usable(backend, (int)ordinal, err) && add_ordinal(pool, (int)ordinal, err);
}

static bool choose_automatically(const struct backend *gpu, const struct backend *cpu,
                                 struct pool_options *pool, struct error *err)
{
    if (gpu && (!cpu || has_usable(gpu, err)))
        return add_devices(pool, gpu, -1, err);
    log_line(LOG_WARNING, "running on the CPU, because no GPU can be used: %s",
             gpu ? err->message : "this build has no GPU backend");
    return add_devices(pool, cpu, 0, err);
}

static bool is_named(const struct backend *backend, const char *name, size_t length)
{
    return backend && strlen(backend->name) == length && memcmp(backend->name, name, length) == 0;
}

static bool choose_from_list(const char *list, const struct backend *gpu, const struct backend *cpu,
                             struct pool_options *pool, struct error *err)
{
    for (const char *item = list;;) {
        const size_t length = strcspn(item, ":,");
        const char *end = item + length;
        long ordinal = -1;

        if (!is_named(gpu, item, length) && !is_named(cpu, item, length))
            return error_invalid(err, NULL, "this build has no backend \"%.*s\"; it has %s%s%s",
                                 (int)length, item, gpu ? gpu->name : "", gpu && cpu ? " and " : "",
                                 cpu ? cpu->name : "");
        if (*end == ':' && isdigit((unsigned char)end[1])) {
            char *after;

            ordinal = strtol(end + 1, &after, 10);
            end = after;
        }
        if (*end && *end != ',')
            return error_invalid(err, NULL, "expected a list such as cuda:0,cuda:1");
        if (!add_devices(pool, is_named(gpu, item, length) ? gpu : cpu, ordinal, err))
            return false;
        if (!*end)
            return true;
        item = end + 1;
    }
}

bool devices_choose(const char *list, const struct backend *gpu, const struct backend *cpu,
                    struct pool_options *pool, struct error *err)
{
    if (strcmp(list, "auto") == 0 ? choose_automatically(gpu, cpu, pool, err)
                                  : choose_from_list(list, gpu, cpu, pool, err))
        return true;
    error_prefix(err, "--devices %s: ", list);
    return false;
}
