/* Makes persisted functions fast again after a restart: notes how they are called, and compiles
 * them for that on a thread of its own at the next start. Any thread may call. */
#pragma once

#include "engine/base/state.h"
#include "ops/base/op.h"

/* Answers function_call or function_plan, and notes its signature. */
struct value *warmth_call(struct engine *engine, const struct request *request, const struct op *op,
                          struct error *err);
/* Writes the signatures that are new, for up to `most` functions. */
void warmth_save(struct engine *engine, struct name_space *space, size_t most);

/* Returns NULL if there is no thread for it, which costs only time. The rest accept that. */
struct warmer *warmer_start(struct engine *engine);
/* It goes on until the compiler, which cannot be interrupted, has finished a kernel. */
void warmer_cancel(struct warmer *warmer);
bool warmer_is_busy(const struct warmer *warmer);
/* Cancels it, and waits. */
void warmer_destroy(struct warmer *warmer);
