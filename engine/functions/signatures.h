/* The last few kinds of input that a persisted function was called with, so that the next start can
 * compile it ahead of its calls. Any thread may call. */
#pragma once

#include "engine/base/namespace.h"
#include "engine/program/function.h"

enum { SIGNATURES_KEPT = 16 };

/* They last as long as the arena. NULL without memory. */
struct signatures *signatures_create(struct arena *arena, int input_count);

/* What a call gives for each input, as far as that decides its plan. It must be found before the
 * call runs, which may free or replace the names. NULL if the call is malformed, or without memory;
 * otherwise it is in the request's arena. */
struct input_form *signatures_describe(const struct request *request,
                                       const struct function *function);
/* Returns whether the signature is new. It then takes the place of the oldest. */
bool signatures_add(struct signatures *signatures, const struct input_form *inputs, int device);

/* The arguments of function_plan for one signature, counted from the newest. NULL if there are not
 * so many. */
struct value *signatures_recall(struct signatures *signatures, struct arena *arena,
                                const struct function *function, int age);

/* For their file. NULL if nothing was added since the last time. */
struct value *signatures_pack_if_changed(struct signatures *signatures, struct arena *arena);
/* Leaves out what makes no sense. */
void signatures_unpack(struct signatures *signatures, const struct value *packed);
