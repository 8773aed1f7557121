/* The device memory of communicators, in the ledger. `bytes` has an entry for each device. */
#pragma once

#include "engine/run/scheduler.h"

/* Makes room as a call does, and fills in `bytes`. */
bool comm_memory_charge(struct scheduler *scheduler, const struct device_list *devices,
                        int world_size, size_t *bytes, const struct request *request,
                        struct error *err);
/* Clears `bytes`. */
void comm_memory_refund(const struct device_list *devices, size_t *bytes);
