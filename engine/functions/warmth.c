#include "engine/functions/warmth.h"

#include <stdio.h>
#include <stdlib.h>

#include "engine/bind/name.h"
#include "engine/files/data_dir.h"
#include "engine/functions/record.h"
#include "engine/functions/signatures.h"
#include "engine/program/compute.h"
#include "engine/program/function_plan.h"
#include "engine/program/function_table.h"

enum { PAGE_NAMES = 64 };

struct value *warmth_call(struct engine *engine, const struct request *request, const struct op *op,
                          struct error *err)
{
    const char *name = program_function_name(op->name, request->args);
    struct request call = *request;
    struct error ignored; /* the call will meet it again, and still has its `free` to see to */
    const struct function *function = name ? functions_hold(&call, name, &ignored) : NULL;
    struct signatures *signatures = function ? function->record->signatures : NULL;
    const struct input_form *inputs = signatures ? signatures_describe(&call, function) : NULL;

    if (call.arena->exhausted && !error_no_memory(err))
        return NULL;
    struct value *reply = op == &op_function_plan ? function_plan(engine, &call, err)
                                                  : compute_program(engine, &call, op, err);
    const struct value *device = inputs ? value_find(value_find(reply, "stats"), "device") : NULL;
    if (device && signatures_add(signatures, inputs, (int)device->integer))
        call.caller.space->functions->has_new_signatures = true;
    return reply;
}

static bool save_if_changed(struct engine *engine, struct name_space *space,
                            const struct function *function)
{
    struct arena arena = {0};
    const struct value *packed = signatures_pack_if_changed(function->record->signatures, &arena);

    if (packed)
        data_dir_save_signatures(engine->data_dir, space->name, function->op.name, packed);
    arena_clear(&arena);
    return packed != NULL;
}

void warmth_save(struct engine *engine, struct name_space *space, size_t most)
{
    struct function_table *table = space->functions;

    if (!atomic_exchange(&table->has_new_signatures, false))
        return;
    pthread_mutex_lock(&space->writing);
    for (size_t i = 0; i < table->count && most > 0; i++)
        most -=
            table->items[i].persisted && save_if_changed(engine, space, table->items[i].function);
    pthread_mutex_unlock(&space->writing);
    if (most == 0)
        table->has_new_signatures = true;
}

struct warmer {
    struct engine *engine;
    pthread_t thread;
    atomic_bool is_cancelled, is_busy;
};

static bool is_cancelled(void *warmer)
{
    return ((struct warmer *)warmer)->is_cancelled;
}

/* A failure, such as of a function that reads a name that is gone, is left for its first call. */
static bool warm(struct warmer *warmer, struct name_space *space, struct function *function,
                 int age)
{
    struct arena arena = {0};
    struct error err;
    const struct request request = {
        &arena,
        op_function_plan.name,
        signatures_recall(function->record->signatures, &arena, function, age),
        {space, ROLE_WRITE, -1},
        .is_abandoned = is_cancelled,
        .context = warmer,
        .functions = &(struct function_use){function},
    };

    if (request.args && !function_plan(warmer->engine, &request, &err))
        engine_note_failure(warmer->engine, &err);
    arena_clear(&arena);
    return request.args != NULL;
}

/* Returns how many signatures there were of that age. */
static int64_t warm_namespace(struct warmer *warmer, struct name_space *space, int age)
{
    char after[NAME_MAX_BYTES + 1] = "";
    int64_t total = 0;

    for (size_t count = PAGE_NAMES; count == PAGE_NAMES && !warmer->is_cancelled;) {
        struct arena arena = {0};
        const struct named_function *page =
            function_table_page(space->functions, &arena, "", after, &count);

        count = page ? count : 0;
        for (size_t i = 0; i < count && !warmer->is_cancelled; i++) {
            total += page[i].persisted && warm(warmer, space, page[i].function, age);
            snprintf(after, sizeof after, "%s", page[i].function->op.name);
        }
        arena_clear(&arena);
    }
    return total;
}

/* Every function's newest signature comes before any older one. */
static void *work(void *context)
{
    struct warmer *warmer = context;
    const struct engine_hooks *hooks = &warmer->engine->limits.hooks;
    int64_t total = 0;

    for (int age = 0; age < SIGNATURES_KEPT; age++)
        for (struct name_space *space = warmer->engine->spaces; space; space = space->next)
            total += warm_namespace(warmer, space, age);
    if (total > 0 && !warmer->is_cancelled && hooks->warmed)
        hooks->warmed(hooks->context, total);
    warmer->is_busy = false;
    return NULL;
}

struct warmer *warmer_start(struct engine *engine)
{
    struct warmer *warmer = malloc(sizeof *warmer);

    if (!warmer)
        return NULL;
    *warmer = (struct warmer){engine, .is_busy = true};
    if (pthread_create(&warmer->thread, NULL, work, warmer) == 0)
        return warmer;
    free(warmer);
    return NULL;
}

void warmer_cancel(struct warmer *warmer)
{
    if (warmer)
        warmer->is_cancelled = true;
}

bool warmer_is_busy(const struct warmer *warmer)
{
    return warmer && warmer->is_busy;
}

void warmer_destroy(struct warmer *warmer)
{
    if (!warmer)
        return;
    warmer_cancel(warmer);
    pthread_join(warmer->thread, NULL);
    free(warmer);
}
