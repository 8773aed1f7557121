/* Counts and logs how calls end. Any thread may call. */
#pragma once

#include "server/service/service.h"

/* For the engine to report what it does. */
struct engine_hooks report_hooks(struct service *service);

/* For a failure of the transport's own, before the engine had the call or after it answered. */
void report_failure(struct service *service, const struct traffic *traffic,
                    const struct request *request, bool was_called, const struct error *err);
