/* Copies between strided views of main memory. */
#pragma once

#include "core/base/shape.h"

/* The views have one dtype and shape, and do not overlap. */
void host_copy(const struct view *to, const struct view *from);
