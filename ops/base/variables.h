/* Arguments that are a number or a 0-d array: see struct variable. An array's value is never looked
 * at while the graph is built, so one plan serves every value, and it is checked on the device. */
#pragma once

#include "ops/base/op.h"

/* Refuses an array that has dimensions. Returns whether the graph is still sound. */
bool call_is_number(struct call *call, const struct tensor *array, const char *param);

/* As a 0-d float64 or int64: a constant, or the array. An unsigned one stops at INT64_MAX. */
struct tensor *call_real(struct call *call, const struct variable *variable, const char *param);
struct tensor *call_int(struct call *call, const struct variable *variable, const char *param);

/* As tensor_check: fails the call unless `holds`. Both are 0-d. The status that the explanation
 * gets is `value` if that is an int64, and otherwise gives it through status_real. */
void tensor_require(struct tensor *holds, struct tensor *value, struct check check);
double status_real(int64_t status);
/* Requires that high - low is finite in float64 and not negative. That is the status's value. */
void tensor_require_interval(struct tensor *low, struct tensor *high, struct check check);
