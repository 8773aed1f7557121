#include "engine/program/function_table.h"

#include <stdlib.h>
#include <string.h>

#include "engine/bind/suggest.h"

/* A slip seldom changes the start of a name, so only this many on each side are compared. */
enum { SUGGESTION_REACH = 128 };

struct function_table *function_table_create(struct error *err)
{
    struct function_table *table = malloc(sizeof *table);

    if (table)
        *table = (struct function_table){PTHREAD_MUTEX_INITIALIZER, .next_expiry_ms = INT64_MAX};
    else
        error_no_memory(err);
    return table;
}

void function_table_destroy(struct function_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->count; i++)
        function_release(table->items[i].function);
    free(table->items);
    free(table);
}

static const char *name_at(const struct function_table *table, size_t position)
{
    return table->items[position].function->op.name;
}

static bool has_expired(const struct named_function *item)
{
    return item->expires_ms && item->expires_ms <= realtime_ms();
}

/* Where the name is, or would go. */
static size_t position_of(const struct function_table *table, const char *name)
{
    size_t first = 0;

    for (size_t end = table->count; first < end;) {
        const size_t middle = first + (end - first) / 2;

        if (strcmp(name_at(table, middle), name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

const struct named_function *function_table_find(const struct function_table *table,
                                                 const char *name)
{
    const size_t at = position_of(table, name);

    return at < table->count && strcmp(name_at(table, at), name) == 0 ? &table->items[at] : NULL;
}

static bool not_found(const struct function_table *table, const char *name, const char *param,
                      struct error *err)
{
    const size_t at = position_of(table, name), end = MIN(at + SUGGESTION_REACH, table->count);
    struct suggestion suggestion = {.given = name};

    /* Private names are made by programs, which make no slips and often find them expired. */
    for (size_t i = at - MIN(at, SUGGESTION_REACH); i < end && *name != '_'; i++)
        if (!has_expired(&table->items[i]))
            suggestion_offer(&suggestion, name_at(table, i));
    if (suggestion.nearest)
        return error_set(err, ERROR_NOT_FOUND, param,
                         "there is no function \"%.128s\"; the nearest is \"%s\", and "
                         "`function_list` lists them all",
                         name, suggestion.nearest);
    return error_set(err, ERROR_NOT_FOUND, param,
                     "there is no function \"%.128s\"; `function_list` lists those that there are",
                     name);
}

bool function_table_read(struct function_table *table, const char *name, const char *param,
                         struct named_function *item, struct error *err)
{
    pthread_mutex_lock(&table->mutex);
    const struct named_function *found = function_table_find(table, name);
    const bool exists = found && !has_expired(found);
    if (exists) {
        *item = *found;
        function_retain(item->function);
    } else {
        not_found(table, name, param, err);
    }
    pthread_mutex_unlock(&table->mutex);
    return exists;
}

static struct function *find_for(void *context, const char *name, struct error *err)
{
    const struct request *request = context;
    struct named_function item;

    for (const struct function_use *use = request->functions; use; use = use->next)
        if (strcmp(use->function->op.name, name) == 0)
            return function_retain(use->function);
    return function_table_read(request->caller.space->functions, name, "function", &item, err)
               ? item.function
               : NULL;
}

struct function_source functions_of(const struct request *request)
{
    return (struct function_source){find_for, (void *)request};
}

struct function_finder functions_finder(const struct request *request)
{
    return (struct function_finder){functions_of(request), request->arena, request->functions};
}

struct function *functions_hold(struct request *request, const char *name, struct error *err)
{
    struct function_finder finder = functions_finder(request);
    struct function *function = function_finder_get(&finder, name, err);

    request->functions = finder.uses;
    return function;
}

struct named_function *function_table_page(struct function_table *table, struct arena *arena,
                                           const char *prefix, const char *after, size_t *count)
{
    pthread_mutex_lock(&table->mutex);
    const size_t most = MIN(*count, table->count);
    struct named_function *page = arena_alloc(arena, most * sizeof *page);
    *count = 0;
    for (size_t i = position_of(table, strcmp(prefix, after) > 0 ? prefix : after);
         page && i < table->count && *count < most &&
         strncmp(name_at(table, i), prefix, strlen(prefix)) == 0;
         i++) {
        const struct named_function *item = &table->items[i];

        if (!has_expired(item) && strcmp(name_at(table, i), after) != 0 &&
            arena_defer(arena, function_release, function_retain(item->function)))
            page[(*count)++] = *item;
    }
    pthread_mutex_unlock(&table->mutex);
    return arena->exhausted ? NULL : page;
}

bool function_table_reserve(struct function_table *table, struct error *err)
{
    if (table->count < table->capacity)
        return true;
    const size_t capacity = 2 * table->capacity + 16;
    pthread_mutex_lock(&table->mutex);
    struct named_function *items = realloc(table->items, capacity * sizeof *items);
    if (items) {
        table->items = items;
        table->capacity = capacity;
    }
    pthread_mutex_unlock(&table->mutex);
    return items || error_no_memory(err);
}

static void note_expiry(struct function_table *table, const struct named_function *item)
{
    if (item->expires_ms && item->expires_ms < table->next_expiry_ms)
        table->next_expiry_ms = item->expires_ms;
}

struct named_function function_table_set(struct function_table *table, struct named_function item)
{
    const size_t at = position_of(table, item.function->op.name);
    struct named_function replaced = {0};

    pthread_mutex_lock(&table->mutex);
    if (function_table_find(table, item.function->op.name))
        replaced = table->items[at];
    else
        memmove(&table->items[at + 1], &table->items[at], (table->count++ - at) * sizeof item);
    table->items[at] = item;
    pthread_mutex_unlock(&table->mutex);
    note_expiry(table, &item);
    return replaced;
}

struct named_function function_table_remove(struct function_table *table, const char *name)
{
    const size_t at = position_of(table, name);
    const struct named_function item = table->items[at];

    pthread_mutex_lock(&table->mutex);
    memmove(&table->items[at], &table->items[at + 1], (--table->count - at) * sizeof item);
    pthread_mutex_unlock(&table->mutex);
    return item;
}

size_t function_table_remove_expired(struct function_table *table, struct named_function *expired,
                                     size_t most)
{
    const int64_t now_ms = realtime_ms();
    size_t kept = 0, count = 0;

    pthread_mutex_lock(&table->mutex);
    table->next_expiry_ms = INT64_MAX;
    for (size_t i = 0; i < table->count; i++) {
        const struct named_function item = table->items[i];

        if (count < most && item.expires_ms && item.expires_ms <= now_ms) {
            expired[count++] = item;
        } else {
            table->items[kept++] = item;
            note_expiry(table, &item);
        }
    }
    table->count = kept;
    pthread_mutex_unlock(&table->mutex);
    return count;
}
