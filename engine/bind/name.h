#pragma once

#include "core/base/error.h"

enum { NAME_MAX_BYTES = 128 };

/* Whether an array may have this name. `param` is blamed if not. */
bool name_check(const char *name, const char *param, struct error *err);
