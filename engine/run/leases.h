/* The leases of one lane of several devices, which a run takes and returns together. */
#pragma once

#include "engine/run/execution.h"

struct leases {
    struct execution *execution;
    enum lane_id lane;
    device_set devices;
    bool are_held;
};

/* Does nothing if they are held. Fails when the call is no longer wanted. */
bool leases_take(struct leases *leases, struct error *err);
/* Does nothing unless they are held. */
void leases_return(struct leases *leases);
/* For work that went on after they were returned. */
void leases_charge(const struct leases *leases, int64_t time_us);
/* Whether another call waits for one of them. */
bool leases_are_wanted(const struct leases *leases);
