/* Subscripts and attributes: parts of an array, or one of a call's results. */
#pragma once

#include "engine/bind/formula_term.h"

/* `x[index]`, where the index is a tuple if it has several entries. */
struct term *term_subscript(struct translation *translation, struct term *x, struct term *index,
                            int column);
/* `x.name` */
struct term *term_attribute(struct translation *translation, struct term *x, const char *name,
                            int column);
