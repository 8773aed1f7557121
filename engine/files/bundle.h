/* A file of named arrays, such as .npz, and what the readers of its formats share. A bundle is
 * listed from its headers alone, so that it can be refused before any data is read. One thread at a
 * time. */
#pragma once

#include "engine/base/state.h"
#include "engine/files/npy.h"

/* Bytes that can be read in any order. Nobody asks for any beyond `size_bytes`. */
struct byte_source {
    size_t size_bytes;
    bool (*read)(const void *context, size_t offset, char *to, size_t size_bytes,
                 struct error *err);
    const void *context;
};

struct member {
    const char *name;
    struct value *value; /* a VALUE_ARRAY, whose data the bundle's user supplies */
    bool big_endian;
    bool is_bfloat16; /* in the file; the array is float32 */
    size_t offset;    /* of its data, in whatever its format reads that from */
    uint64_t entry;   /* its place in the file's own list */
};

/* The request's arena holds everything. */
struct bundle {
    struct engine *engine;
    const struct request *request;
    struct byte_source source;

    const struct bundle_format *format;
    void *state; /* the format's */
    struct member *members;
    int count;
};

/* This much of a file's start tells its format. */
enum { BUNDLE_MAGIC_BYTES = 9 };

struct bundle_format {
    bool (*has_magic)(const char *bytes, size_t length);
    bool (*list)(struct bundle *bundle, struct error *err);
    /* A member's bytes are asked for in order, from the first to the last, and at least once. */
    bool (*read)(const struct bundle *bundle, const struct member *member, size_t offset, char *to,
                 size_t size_bytes, struct error *err);
};

/* Of its data as the file has it, but uncompressed. */
size_t member_stored_bytes(const struct member *member);

/* For the formats. */

/* Makes room for this many members, within --max-members. */
bool bundle_reserve(struct bundle *bundle, uint64_t count, struct error *err);
/* Copies the name. NULL without memory. */
struct member *bundle_add(struct bundle *bundle, const char *name, size_t name_length,
                          const struct value_array *array, struct error *err);
/* Adds a .npy file. It reads the header, and the member's `offset` is into that source. */
struct member *bundle_add_npy(struct bundle *bundle, const char *name, size_t name_length,
                              const struct byte_source *file, struct error *err);
/* Refuses a list of members that takes more than --max-member-index. */
bool bundle_check_index(const struct bundle *bundle, uint64_t size_bytes, struct error *err);
/* A `read` for members that lie in the source as they are. */
bool bundle_read_in_place(const struct bundle *bundle, const struct member *member, size_t offset,
                          char *to, size_t size_bytes, struct error *err);
