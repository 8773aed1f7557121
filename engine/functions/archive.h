/* A function together with every version that it uses, as one tree for its file. So a file needs no
 * other, and stands whatever becomes of those functions' names:
 *
 *     {"expires_ms", "versions": [{"id", "name", "persisted", "uses": {name: id}, "definition"}]}
 *
 * Each version comes after those that it uses, and the function itself is last. */
#pragma once

#include "engine/base/state.h"
#include "engine/program/function_table.h"

/* The tree borrows from the function. Sets the item's copied_bytes. Check arena->exhausted. */
struct value *archive_pack(struct arena *arena, struct named_function *item);

/* Reads many archives at a start, so that a version that several hold is defined once. It starts as
 * {engine}. */
struct unpacker {
    struct engine *engine;
    void *known; /* a tsearch tree, with a reference to each function */
};

/* Gives a new reference. What cannot be defined on this server is invalid_format. The functions are
 * paid for whatever the quota and --function-memory say now, but the item's copied_bytes are not.
 */
bool archive_unpack(struct unpacker *unpacker, struct name_space *space, const char *name,
                    const struct value *archive, struct named_function *item, struct error *err);
void unpacker_clear(struct unpacker *unpacker);
