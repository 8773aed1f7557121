/* Moves a device's buffers to main memory and back. The caller has set buffer->moving, which these
 * clear, and does not hold the pool's mutex. */
#pragma once

#include "core/device/buffer.h"

bool spill_out(struct buffer *buffer, struct error *err);
/* Uses up a reservation of the buffer's size, whether or not it succeeds. */
bool spill_back(struct buffer *buffer, struct error *err);
/* Instead of spill_back, for a call that has ended: returns that reservation. */
void spill_stay(struct buffer *buffer);
