/* A namespace's functions, by name. Any thread may call. */
#pragma once

#include "engine/base/namespace.h"
#include "engine/program/function.h"

struct function_table *function_table_create(struct error *err);
void function_table_destroy(struct function_table *table);

/* Returns a new reference, or NULL with err set. */
struct function *functions_find(struct name_space *space, const char *name, struct error *err);
struct function_source functions_source(struct name_space *space);
void functions_delete(struct name_space *space, const char *name);
/* Takes a reference, and replaces any function of the same name. */
bool functions_put(struct name_space *space, struct function *function, struct error *err);
