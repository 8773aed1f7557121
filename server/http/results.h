/* Each of these runs the exchange's call, and queues its reply in the form that the route has. */
#pragma once

#include "server/http/exchange.h"

/* Only the result, as JSON. */
bool respond_with_result(struct exchange *exchange, struct error *err);
/* The same for a PUT or DELETE of an array, under its conditions. */
bool respond_to_write(struct exchange *exchange, struct error *err);
/* The whole reply, in the form that the request had or that `format` asks for. */
bool respond_to_call(struct exchange *exchange, struct error *err);
