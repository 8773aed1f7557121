/* A CUDA device that compiles for an H100 and loads nothing, which is enough to prepare launches
 * without a GPU. */
#pragma once

#include <stdatomic.h>

#include "kernels/cuda/cuda_backend.h"
#include "kernels/cuda/runtime/device.h"
#include "tests/unit/unit.h"

enum { CAPACITY = 2, LARGE = 1 << 22 };

extern struct backend_device device;
extern atomic_int load_count, unload_count;
extern bool loads_fail;

int set_up(void **state);
int tear_down(void **state);
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

/* Returns how many of them `visit` succeeded on. */
int for_each_cached_file(int (*visit)(int directory, const char *name, int flags));

/* Waits until a prepared launch is ready, or has failed. */
bool await_launch(struct launch *launch, struct error *err);

int add_node(struct expr *expr, enum expr_op op, enum dtype dtype, int arg_count, int first,
             int second);
struct expr dense_input(enum dtype dtype, struct shape shape);
struct map_work dense_map(const struct expr *expr);
