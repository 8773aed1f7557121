/* Finds the persisted arrays that can share a buffer.
 *
 * Names that shared one each have a file of their own, and loading those apart would take more
 * memory than the server had. Nothing on disk says which they were, so their bytes are compared. */
#pragma once

#include "engine/files/npy_rows.h"
#include "engine/names/packing.h"
#include "engine/names/saved_shards.h"

/* An array in --data-dir, on its way back. */
struct found_array {
    struct packed packed;
    struct name_space *space;
    const char *name;
    int64_t expires_ms;
    struct npy_layout layout;
    const struct saved_shards *shards;  /* or NULL */
    struct packed *parts;               /* one for each of those, in place of `packed` */
    struct found_array *next_duplicate; /* those that take this one's buffer */
    bool is_duplicate;
    uint64_t hash;
};

/* Call npy_rows_close whatever this returns. */
bool found_array_open(const struct found_array *array, struct data_dir *dir, struct npy_rows *rows,
                      struct error *err);

/* Links arrays of one namespace and home that have the same bytes, afresh. Reorders them. */
bool duplicates_link(struct data_dir *dir, struct found_array *arrays, size_t count,
                     struct error *err);
