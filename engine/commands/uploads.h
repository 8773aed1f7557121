/* Where the large parts of a request go while they arrive. */
#pragma once

#include "engine/base/request.h"

struct engine;

/* Gives a large part of a request its `buffer` and `offset_bytes`, for the transport to stream it
 * into with buffer_write before the call. `device` is the call's `device` argument, or NULL. The
 * request's arena releases the memory. */
bool engine_place_part(struct engine *engine, const struct request *request,
                       const struct value *device, struct value_array *part, struct error *err);
