/* The neutral tree in which transports and the engine exchange calls and replies: JSON's values,
 * and binary arrays. Everything lives in an arena.
 *
 * Builders return NULL when memory runs out, and accept NULL, so check arena->exhausted once. */
#pragma once

#include "core/base/arena.h"
#include "core/device/buffer.h"

enum value_kind {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_UINT,    /* only above INT64_MAX */
    VALUE_REAL,    /* written with a fraction or an exponent, or beyond 64 bits */
    VALUE_COMPLEX, /* JSON has none: only a formula writes one */
    VALUE_STRING,
    VALUE_LIST,
    VALUE_OBJECT, /* keys keep their order, and may repeat: binding refuses that */
    VALUE_ARRAY,
    VALUE_JSON, /* in replies: `string` is JSON text already */
};

/* Native-endian elements, either at `bytes` or in `buffer`, which may be on a device. The memory
 * stays valid until the arena is cleared. In a request, `bytes` may have any alignment. */
struct value_array {
    enum dtype dtype;
    struct shape shape;
    bool fortran;
    const void *bytes;
    struct buffer *buffer;
    size_t offset_bytes;        /* into `buffer`; in a request, zero without `piece` */
    struct upload_piece *piece; /* of the upload that the bytes have gone straight into */
    int64_t version;            /* of the name that `get` read it from, else 0 */
};

struct value {
    enum value_kind kind;
    int count;          /* of a list's or an object's items */
    const char *key;    /* within an object */
    struct value *next; /* within a list or an object */
    union {
        bool boolean;
        int64_t integer;
        uint64_t big;
        struct {
            double real;
            union {
                bool is_oversized; /* it was written as an integer, and is beyond 64 bits */
                double imaginary;
            };
        };
        const char *string;
        struct value_array *array;
        struct {
            struct value *first, *last;
        };
    };
};

#define VALUE_FOR_EACH(item, parent)                                                               \
    for (struct value * (item) = (parent)->first; (item); (item) = (item)->next)

/* Null, or an empty list or object. */
struct value *value_new(struct arena *arena, enum value_kind kind);
struct value *value_bool(struct arena *arena, bool boolean);
struct value *value_int(struct arena *arena, int64_t integer);
struct value *value_real(struct arena *arena, double real);
struct value *value_complex(struct arena *arena, double real, double imaginary);
/* Copies the string. */
struct value *value_string(struct arena *arena, const char *string);
/* A string of two lower-case digits for each byte. */
struct value *value_hex(struct arena *arena, const unsigned char *bytes, size_t size_bytes);
/* Copies the description. It takes no reference: defer the buffer's release in the arena. */
struct value *value_array(struct arena *arena, const struct value_array *array);
/* A value that is in no list or object yet, and shares all that is inside this one. */
struct value *value_borrow(struct arena *arena, const struct value *value);
struct value *value_shape(struct arena *arena, const struct shape *shape);
/* {"code", "message", "param", "details"} */
struct value *value_error(struct arena *arena, const struct error *err);

/* These return `item`, which must not be in a list or an object already. The key is borrowed. */
struct value *value_append(struct value *list, struct value *item);
struct value *value_set(struct value *object, const char *key, struct value *item);

/* Sets "dtype", "shape" and "nbytes", and returns the object. */
struct value *value_add_layout(struct arena *arena, struct value *object, enum dtype dtype,
                               const struct shape *shape);

/* The first item with this key; NULL if there is none, or `object` is not an object. */
struct value *value_find(const struct value *object, const char *key);
/* As value_find, and removes the item. */
struct value *value_take(struct value *object, const char *key);

/* The item of a list of one, which is how languages without scalars send one; else the value. */
const struct value *value_unwrap(const struct value *value);
/* The text of a string or of a list of one string. NULL for anything else, and for NULL. */
const char *value_word(const struct value *value);

/* "a string", "a list" and so on, for messages. */
const char *value_kind_name(const struct value *value);

/* Copies bytes out of an array, wherever it is. Any thread may call. */
bool value_array_read(const struct value_array *array, size_t offset, void *to, size_t size_bytes,
                      struct error *err);
