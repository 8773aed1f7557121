#pragma once

#include <stdbool.h>

/* Whether a copy that has no GPU to go to is being captured, and so must not be made now. Its graph
 * is then one that the backend will not replay. */
bool mock_capture_takes_copy(void);
