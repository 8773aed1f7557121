/* Everything that a compiled kernel depends on. It holds no size and no scalar's value, so one
 * variant serves every call of the same form. */
#pragma once

#include "core/base/text.h"
#include "core/device/expr.h"
#include "kernels/cuda/runtime/arguments.h"

enum { FAMILY_MAX_SETTINGS = 12, FAMILY_MAX_ENTRIES = 5 };

struct variant;

/* Kernels that are compiled together, from one file in device/. */
struct family {
    const char *file;
    const char *entries[FAMILY_MAX_ENTRIES + 1]; /* up to a NULL */
    struct {
        const char *macro;
        const char *const *spellings; /* of each value; NULL for plain numbers */
    } settings[FAMILY_MAX_SETTINGS];
    /* Optional: writes out the expression, in place of `Item` and `evaluate`. */
    void (*print_expression)(const struct variant *variant, struct text *source);
    bool awaits_earlier_kernels; /* each entry does, as those of an expression always do */
};

/* Compared as memory, so it has no padding before its last node. */
struct variant {
    const struct family *family;
    uint16_t settings[FAMILY_MAX_SETTINGS];
    /* The rest is zero in a family that takes no expression. */
    uint8_t ranks[2], width;
    uint8_t accesses[OPERAND_COUNT];
    uint8_t node_count;
    struct expr_node nodes[EXPR_MAX_NODES];
};

uint64_t variant_hash(const struct variant *variant);
bool variant_equal(const struct variant *a, const struct variant *b);
/* Among its first nodes: see expr_is_long_function. */
int variant_count_long_functions(const struct variant *variant, int node_count);
/* Appends the statement that defines v<index>, from the like-named values of its arguments. */
void variant_print_node(const struct variant *variant, int index, struct text *source);
/* Appends the source to compile. */
void variant_print(const struct variant *variant, struct text *source);
