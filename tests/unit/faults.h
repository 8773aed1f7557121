/* Makes the Nth allocation or backend call of this thread fail. */
#pragma once

#include "core/device/backend.h"

/* The CPU backend, with a possible fault in everything that can fail. */
const struct backend *faulty_backend(void);

/* Counts from 0. */
void fault_arm(int position);
/* Returns whether the fault happened. */
bool fault_disarm(void);
