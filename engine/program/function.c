#include "engine/program/function.h"

#include <stdlib.h>
#include <string.h>

struct function *function_retain(struct function *function)
{
    function->references++;
    return function;
}

void function_release(void *object)
{
    struct function *function = object;

    if (!function || --function->references > 0)
        return;
    arena_clear(&function->arena);
    free(function);
}

static struct function_use *add_use(struct function_finder *finder, const char *name,
                                    struct error *err)
{
    struct function *function = finder->source.find(finder->source.context, name, err);

    if (!function)
        return NULL;
    struct function_use *use = arena_defer(finder->arena, function_release, function)
                                   ? arena_alloc(finder->arena, sizeof *use)
                                   : NULL;
    if (!use) {
        error_no_memory(err);
        return NULL;
    }
    *use = (struct function_use){function, finder->uses};
    finder->uses = use;
    return use;
}

struct function *function_finder_get(struct function_finder *finder, const char *name,
                                     struct error *err)
{
    const struct function_use *use = finder->uses;

    while (use && strcmp(use->function->op.name, name) != 0)
        use = use->next;
    if (!use)
        use = add_use(finder, name, err);
    return use ? use->function : NULL;
}

const struct op *function_finder_find(void *finder, const char *name, struct script *body,
                                      struct error *err)
{
    const struct function *function = function_finder_get(finder, name, err);

    if (!function)
        return NULL;
    *body = function->script;
    return &function->op;
}
