/* The kernels that one sort needs. Besides ITEM, the source defines:
 *   POSITIONS  whether they are wanted
 *   LISTS      which lists there may be: a sum of 1 for short ones, 2 for long ones, 4 for ragged
 *   WIDE       whether a list may be too long to count in 30 bits
 *   TILE       the items in a tile of a long list
 *   TILE_KIB, ENTRY_BYTES  what the host has made room for in shared memory */
#pragma once

#define RAGGED ((LISTS & 4) != 0)

extern __shared__ uint4 block_memory[];

#if RAGGED
#include "tiny_sort.cuh"
#endif
#if LISTS & 1
#include "short_sort.cuh"
#endif
#if LISTS & 2
#include "radix_sort.cuh"
#endif
