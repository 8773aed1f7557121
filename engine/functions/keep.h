/* Every change to the name of a function: limits, expiry and the disk. Any thread may call. */
#pragma once

#include "engine/names/names.h"
#include "engine/program/function_table.h"

/* Defines a function, and gives it the name in place of any other. `definition` may have other keys
 * too. The request's arena holds the reference in `kept`. */
bool functions_put(struct engine *engine, const struct request *request, const char *name,
                   const struct value *definition, const struct keeping *keeping,
                   struct named_function *kept, struct error *err);
bool functions_delete(struct engine *engine, struct name_space *space, const char *name,
                      struct error *err);

/* Adds a name that was persisted before this start, whatever the limits say now. Takes over the
 * item's reference. Only before any call runs. */
bool functions_adopt(struct name_space *space, struct named_function item, struct error *err);
/* Removes the names whose time has come. Reads already ignore them. */
void functions_expire(struct engine *engine, struct name_space *space);
