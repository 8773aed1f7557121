/* Makes a function from its definition. Any thread may call. */
#pragma once

#include "engine/base/state.h"
#include "engine/program/function.h"

/* Copies the name and the definition's keys inputs, defaults, steps, return and doc, and checks all
 * that needs no shapes. Returns a new reference, or NULL with err set. The memory that checking
 * takes is charged to the request's caller. */
struct function *function_define(struct engine *engine, const struct request *request,
                                 const char *name, const struct value *definition,
                                 struct function_source source, struct error *err);
