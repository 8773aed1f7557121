#include "engine/program/function_table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct function_table {
    pthread_mutex_t mutex;
    void *tree; /* for tsearch */
};

/* A function starts with its name. */
static int compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct function_table *function_table_create(struct error *err)
{
    struct function_table *table = calloc(1, sizeof *table);

    if (table)
        pthread_mutex_init(&table->mutex, NULL);
    else
        error_no_memory(err);
    return table;
}

void function_table_destroy(struct function_table *table)
{
    if (!table)
        return;
    tdestroy(table->tree, function_release);
    pthread_mutex_destroy(&table->mutex);
    free(table);
}

struct function *functions_find(struct name_space *space, const char *name, struct error *err)
{
    struct function_table *table = space->functions;

    pthread_mutex_lock(&table->mutex);
    struct function *const *found = tfind(&name, &table->tree, compare);
    struct function *function = found ? function_retain(*found) : NULL;
    pthread_mutex_unlock(&table->mutex);
    if (!function)
        error_record(err, ERROR_NOT_FOUND, "function", "there is no function \"%.64s\"", name);
    return function;
}

static struct function *find(void *space, const char *name, struct error *err)
{
    return functions_find(space, name, err);
}

struct function_source functions_source(struct name_space *space)
{
    return (struct function_source){find, space};
}

bool functions_put(struct name_space *space, struct function *function, struct error *err)
{
    struct function_table *table = space->functions;

    pthread_mutex_lock(&table->mutex);
    struct function **place = tsearch(function, &table->tree, compare);
    struct function *replaced = place && *place != function ? *place : NULL;
    if (place)
        *place = function_retain(function);
    pthread_mutex_unlock(&table->mutex);
    function_release(replaced);
    return place || error_no_memory(err);
}

void functions_delete(struct name_space *space, const char *name)
{
    struct function_table *table = space->functions;

    pthread_mutex_lock(&table->mutex);
    struct function *const *found = tfind(&name, &table->tree, compare);
    struct function *function = found ? *found : NULL;
    tdelete(&name, &table->tree, compare);
    pthread_mutex_unlock(&table->mutex);
    function_release(function);
}
