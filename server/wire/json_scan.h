/* The tokens of a JSON text. cJSON checks the grammar, but it lets bad tokens through, forgets
 * how numbers were spelled and cannot say what a text will cost. This makes up for that. */
#pragma once

#include <stddef.h>

#include "core/base/error.h"

struct json_scanner {
    const char *start, *end;
    const char *at;
};

/* Checks every token, the nesting and that nothing follows the value. Counts strings, numbers,
 * words and brackets, which bounds the nodes of the tree. */
bool json_scan(struct json_scanner scanner, int max_depth, size_t *token_count, struct error *err);

/* For a text that has passed json_scan: moves past the next number, and returns its start. */
const char *json_scan_next_number(struct json_scanner *scanner);

/* Records invalid_format with the line and column of scanner->at, and returns false. */
bool json_scan_refuse(const struct json_scanner *scanner, const char *problem, struct error *err);
