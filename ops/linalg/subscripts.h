/* The subscripts of einsum, as in "ij,...jk->...ik". */
#pragma once

#include "ops/base/op.h"

/* A label is a letter, or one of the axes that "..." stands for. */
enum { LETTER_COUNT = 52, LABEL_COUNT = LETTER_COUNT + MAX_DIMS, EINSUM_MAX_OPERANDS = 32 };

/* One for each axis of an array. */
struct labels {
    int count;
    int items[MAX_DIMS];
};

struct subscripts {
    struct labels inputs[EINSUM_MAX_OPERANDS], output;
    int64_t lengths[LABEL_COUNT]; /* an axis with the label is this long, or of length one */
};

/* Also checks the text against the operands' shapes. */
bool call_subscripts(struct call *call, const char *text, const struct tensor_list *operands,
                     struct subscripts *subscripts);

/* The first axis that has the label, or -1. */
int labels_find(const struct labels *labels, int label);
