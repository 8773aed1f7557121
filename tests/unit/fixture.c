#include "tests/unit/fixture.h"

#include <stdlib.h>

#include "core/device/fft_cache.h"
#include "kernels/cpu/cpu_backend.h"

int fixture_open(void **state)
{
    const struct pool_options options = {
        .backend = &cpu_backend,
        .device_count = FIXTURE_DEVICES,
        .device_memory = {.bytes = FIXTURE_BUDGET_BYTES},
        .host_memory = {.bytes = FIXTURE_BUDGET_BYTES},
        .plan_memory = {.share = 1},
        .plan_count = -1,
    };
    struct error err;

    setenv("ARRAYD_CPU_STRICT", "1", true);
    *state = pool_open(&options, &err);
    return *state ? 0 : -1;
}

int fixture_close(void **state)
{
    struct pool *pool = *state;
    size_t charged_bytes = pool->host_used_bytes;

    for (int i = 0; i < pool->device_count; i++) {
        fft_cache_clear(&pool->devices[i]);
        charged_bytes += ledger_used(&pool->devices[i].ledger);
    }
    pool_close(pool);
    return charged_bytes == 0 ? 0 : -1;
}
