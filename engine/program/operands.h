/* Turns a step's array arguments into tensors on the device where the step runs. */
#pragma once

#include "engine/bind/bind.h"

/* Input bytes on each device. Named arrays outweigh data that came with the call. */
struct tally {
    size_t named_bytes[POOL_MAX_DEVICES], other_bytes[POOL_MAX_DEVICES];
};

/* `named` is that of the operand's name, or NULL if it has none or that takes no memory. */
void tally_add(struct tally *tally, const struct operand *operand, const struct tensor_type *named);
/* NULL if no input is on a device. */
struct device *tally_winner(const struct tally *tally, struct pool *pool);

/* Moves a resolved operand to the graph's device, with a warning or, without `transfer`, a refusal
 * if it is a named array on another. */
void operand_bring(struct graph *graph, const struct operand *operand, bool transfer);

/* Operands with names must have their tensors already. Failures are recorded in the graph.
 * `describes_sent` is the program's. */
void operands_resolve(struct graph *graph, const struct op *op, struct operand *operands,
                      bool describes_sent);
/* Whether it is one number without a dtype: a literal, or a weak symbol. */
bool operand_is_number(const struct operand *operand);
/* Whether all are such numbers, and not all are literals. */
bool operands_are_weak(const struct operand *operands);
/* operand_bring, for all that do not stay. */
void operands_bring(struct graph *graph, const struct operand *operands, bool transfer);
