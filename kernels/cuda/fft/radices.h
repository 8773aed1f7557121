/* How a block of threads shares out transforms of one length: see stockham.cuh. */
#pragma once

#include <stdbool.h>

enum { MAX_RADIX = 32, MAX_RADICES = 5 };

struct radices {
    int count;
    int items[MAX_RADICES]; /* from the largest */
    int team_threads;       /* that hold one row between them */
    int teams;              /* in a block */
    int blocks;             /* that share those teams, as a cluster */
};

struct transform_form {
    int points; /* complex values, in a row that chain_serves */
    bool is_double, by_columns;
    bool has_clusters; /* and the transform is complex */
    bool is_alone;     /* in its chain, and so takes fewer registers */
    bool is_stored;    /* and not reduced, whose order would depend on the size of a team */
};

/* The last three facts do not change the radices, so that results depend neither on the GPU nor on
 * what is fused. Without clusters, every block fits the least that any GPU offers. */
struct radices radices_choose(struct transform_form form);
