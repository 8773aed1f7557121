/* GET /v1/arrays/{name}: formats, entity tags and ranges. */
#pragma once

#include "server/http/exchange.h"

/* Runs the exchange's `get` and queues the reply. */
bool download_respond(struct exchange *exchange, struct error *err);
/* The same for `info`. */
bool download_respond_with_info(struct exchange *exchange, struct error *err);
