/* The operations in which several ranks take part. */
#pragma once

#include "ops/base/op.h"

extern const struct op collective_ops[], pair_ops[], op_shard_join;

/* The ranks of a call that names no group: its `devices`, or else those that hold `x`, or without
 * an `x` all. */
bool collective_choose_devices(struct call *call, const struct tensor_list *x,
                               struct device_list *devices);
