#pragma once

#include "engine/bind/catalog.h"

/* Every operation. It needs no engine. */
const struct catalog *engine_catalog(void);
/* The keys such as `out` and `device` that the operation takes besides op->params. */
const struct param *engine_common_params(const struct op *op);
