/* Nodes and graphs as strings of words, which are equal only if they compute the same. A graph's
 * leaves out its inputs' data and its parameters' values, and so is the key of its plan. */
#pragma once

#include "core/graph/graph.h"

struct signature {
    uint64_t *words;
    size_t count;
    uint64_t hash;
};

/* Both are in the graph's arena, and are empty if it fails. A node's refers to its inputs by id. */
struct signature signature_of_node(const struct tensor *node);
/* The words in `more` are appended. */
struct signature signature_of_graph(struct graph *graph, const uint64_t *more, size_t more_count);
bool signature_equal(const struct signature *a, const struct signature *b);
