/* A PUT of bare elements, which the query describes. One length may be left to the body's size. */
#pragma once

#include "server/http/exchange.h"

struct raw {
    struct parts parts; /* the one array */
    int open_axis;      /* whose length is to be inferred, and is 1 until then; -1 for none */
};

/* Replaces dtype, shape and order among the exchange's arguments by the array `x`. */
bool raw_open(struct raw *raw, struct exchange *exchange, struct error *err);

/* Fills in the open length, from the size of the body and its first bytes. */
bool raw_infer(struct raw *raw, size_t size_bytes, const struct text *start, struct error *err);
