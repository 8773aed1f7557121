/* Freeing pinned memory or a library's plan waits for every kernel on the GPU. That includes
 * NCCL's, which spins until the other ranks come, and between the launches of one collective on
 * several GPUs it can deadlock. So such things are freed only while no communicator of the process
 * is at work. Any thread may call. */
#pragma once

#include <stddef.h>

/* Calls `dispose` now, or else on the thread that ends the last hold. */
void disposal_submit(void (*dispose)(void *object), void *object);

/* These bracket a communicator's work. The first waits for disposals that have begun. */
void disposal_hold(void);
void disposal_release(void);

/* Precedes the allocation of anything that will be submitted. The ledger takes what is queued for
 * free, so once too much has been allocated in its place, this frees it and waits for the GPU. */
void disposal_make_room(size_t size_bytes);
