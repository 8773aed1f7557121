/* Arrays with equal bytes share a buffer after a restart, even if they did not before it. Only
 * `overwrite` could tell, so it first gets the name a buffer of its own again. */
#pragma once

#include "engine/base/state.h"

/* Does nothing for any other name, present or not. The version stays. Any thread may call. */
bool unmerge_name(struct engine *engine, const struct request *request, const char *name,
                  struct error *err);
