/* The passes that rewrite a graph, each in a file of its own. They keep what every output computes,
 * and do nothing to a graph that has failed. */
#pragma once

#include "core/graph/graph.h"

/* Drops the nodes that no output needs. */
void pass_drop_dead(struct graph *graph);
/* Replaces nodes by earlier equal ones, but lets no two outputs come to share memory. */
void pass_merge_equal(struct graph *graph);
/* Moves windows on expressions down to their leaves, so that nothing has to be stored for them. */
void pass_push_windows(struct graph *graph);
/* Sends only the parts that are used of an array that is moved to another memory. */
void pass_trim_moves(struct graph *graph);
/* Replaces primitives that have `expand` by those that run. */
void pass_expand(struct graph *graph);
/* Stores what several kernels would each compute, if that costs more than the memory traffic. */
void pass_store_dear(struct graph *graph);
/* Decides what else is stored. Any other expression is left to the kernels that use it. */
void pass_store(struct graph *graph);
/* Stores parts of expressions until each is within a kernel's limits. */
void pass_cut(struct graph *graph);
/* Moves each of fourier.h's transforms into the one kernel that uses it, where that is within the
 * limits, and otherwise gives it a kernel of its own. It follows pass_cut. */
void pass_chain_transforms(struct graph *graph);
/* Moves reductions of rows into the map that alone uses them. It comes last:
 * no other pass knows the nodes that it makes. */
void pass_fuse_rows(struct graph *graph);
/* Gives the inputs a leading axis of `height` items, and computes the outputs for each item.
 * Returns false, with the graph unusable, if a node does not treat the items alone. */
bool pass_stack(struct graph *graph, int64_t height);

/* For the passes. */

/* What an expression would take of a kernel. Counting stops soon after it has too many nodes. */
struct expression_size {
    int nodes, inputs, scalars, tables;
};

struct expression_size expression_measure(struct tensor *x);
/* A stored copy of an expression, which the nodes after this one get instead of it. */
struct tensor *expression_store(struct tensor *x);
/* For a rewrite: lets `build` make the results that take a primitive's place, and returns the
 * first. If it makes none, that is the node itself. */
struct tensor *pass_replace_primitive(struct tensor *node,
                                      bool (*build)(const struct tensor *node, size_t,
                                                    struct tensor **results),
                                      size_t most_bytes);
