/* The FFT plans that one call holds, from the time that it is compiled until it has run. One thread
 * at a time. */
#pragma once

#include "core/device/fft_cache.h"

/* All zeroes but for the first two members. */
struct fft_set {
    struct pool *pool;
    bool is_unobserved; /* leave the caches and their counters as they are */
    /* A plan that is held already is taken as it is. Otherwise each request counts in the cache. */
    bool reuses;
    enum { FFTS_NONE, FFTS_HIT, FFTS_MISSED } outcome;
    /* Of those held and made for this call: in the ledger, or for the call to reserve. */
    size_t charged_bytes[POOL_MAX_DEVICES], uncharged_bytes[POOL_MAX_DEVICES];
    struct fft_plan **plans;
    int count;
};

/* The plan is borrowed until fft_set_release. */
const struct fft_plan *fft_set_acquire(struct fft_set *set, const struct fft_request *request,
                                       struct error *err);
/* Lets go of every plan. `outcome` stays. */
void fft_set_release(struct fft_set *set);
