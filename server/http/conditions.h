/* If-Match and If-None-Match. An entity tag starts with the array's version, and a condition on
 * anything but a download's bytes looks no further than that. */
#pragma once

#include "server/http/exchange.h"

/* For a route that can honour no condition, and must not write as if there were none. */
bool conditions_refuse(const struct exchange *exchange, struct error *err);

/* Fails with conflict unless If-Match admits the version that has been read. */
bool conditions_check_read(struct exchange *exchange, int64_t version, struct error *err);

/* For a PUT or DELETE of the exchange's subject: refuses what it can before the body is sent. */
bool conditions_begin_write(struct exchange *exchange, struct error *err);
/* As exchange_call, but the name changes only if the conditions hold at that moment. */
struct value *conditions_write(struct exchange *exchange, struct error *err);
