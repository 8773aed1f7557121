/* Operations on the service's own state. They are declared like the others, so both transports
 * offer them and the REST routes are only spellings. */
#pragma once

#include "engine/bind/bind.h"
#include "engine/names/names.h"
#include "engine/names/store.h"

struct command_call {
    struct engine *engine;
    const struct request *request;
    struct arena *arena;
    struct name_space *space;
    struct call call; /* only its op, args and given */
    const struct operand *operands;
};

struct command {
    struct op op; /* first, so that the operation leads back to its command */
    /* Returns the result, or NULL with err set. NULL is also fine once the arena is exhausted. */
    struct value *(*serve)(const struct command_call *call, struct error *err);
    enum role role; /* the least that may call it */
};

/* Each ends with an entry whose name is NULL. */
extern const struct command array_commands[], device_commands[], group_commands[],
    upload_commands[], file_commands[], job_commands[], catalog_commands[], function_commands[],
    pipeline_commands[], neighbour_commands[];
extern const struct command command_shard_split;

enum { ORDER_C, ORDER_F };
extern const char *const order_names[];
#define PLACE_DOC                                                                                  \
    "Where it will live. By default, the least loaded device, or \"host\" if too large."

bool command_bind(struct command_call *call, struct engine *engine, const struct request *request,
                  const struct command *command, struct error *err);
/* Returns the whole reply. */
struct value *command_answer(struct engine *engine, const struct request *request,
                             const struct command *command, struct error *err);

/* The call's arena holds a reference to the array. */
bool command_read(const struct command_call *call, const char *name, const char *param,
                  struct stored *stored, struct error *err);
/* Returns a row-major copy, as a VALUE_ARRAY. */
struct value *command_copy(const struct command_call *call, const struct value_array *array,
                           struct error *err);
/* Publishes an array that has a buffer, where that is, and returns its info. The call's own
 * KEEPING_PARAMS apply. */
struct value *command_keep(const struct command_call *call, const struct value_array *array,
                           const char *name, struct error *err);
