/* A pool of logical devices on the CPU backend, in strict mode, as a test's state. */
#pragma once

#include "core/device/pool.h"
#include "tests/unit/unit.h"

enum { FIXTURE_DEVICES = 3 };
#define FIXTURE_BUDGET_BYTES (64 * MIB) /* of each device, and of the host */

int fixture_open(void **state);
/* Fails the test if it has left any memory charged. */
int fixture_close(void **state);

#define POOL_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_open, fixture_close)
