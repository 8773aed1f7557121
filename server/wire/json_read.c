#include "server/wire/json_read.h"

#include <cJSON.h>
#include <math.h>
#include <string.h>

#include "server/wire/json_scan.h"

/* A node in both trees, a short string in both, and the allocators' overhead. */
#define TOKEN_BYTES (sizeof(cJSON) + sizeof(struct value) + 64)

struct reader {
    struct arena *arena;
    struct json_scanner scanner; /* follows the walk of cJSON's tree from number to number */
    struct error *err;
};

/* False unless the text is an integer that 64 bits hold. "-0" is not: it would lose its sign. */
static bool read_integer(const char *at, const char *end, struct value *value)
{
    const bool negative = *at == '-';
    uint64_t magnitude = 0;

    for (at += negative; at < end; at++)
        if (*at < '0' || *at > '9' || __builtin_mul_overflow(magnitude, 10, &magnitude) ||
            __builtin_add_overflow(magnitude, *at - '0', &magnitude))
            return false;
    if (negative && (magnitude == 0 || magnitude - 1 > INT64_MAX))
        return false;
    value->kind = !negative && magnitude > INT64_MAX ? VALUE_UINT : VALUE_INT;
    value->big = negative ? 0 - magnitude : magnitude;
    return true;
}

static bool is_whole(const char *at, const char *end)
{
    while (at < end && !strchr(".eE", *at))
        at++;
    return at == end;
}

static bool read_number(struct reader *reader, const cJSON *node, struct value *value)
{
    const char *first = json_scan_next_number(&reader->scanner);

    if (read_integer(first, reader->scanner.at, value))
        return true;
    value->kind = VALUE_REAL;
    value->real = node->valuedouble;
    value->is_oversized = value->real != 0 && is_whole(first, reader->scanner.at);
    if (isfinite(value->real))
        return true;
    reader->scanner.at = first;
    return json_scan_refuse(&reader->scanner,
                            "the number is beyond float64; write \"Infinity\" if that is meant",
                            reader->err);
}

static const char *copy_string(struct reader *reader, const char *string)
{
    return string ? arena_string(reader->arena, string, strlen(string)) : NULL;
}

static bool read_node(struct reader *reader, const cJSON *node, struct value *value)
{
    if (!value)
        return error_no_memory(reader->err);
    value->key = copy_string(reader, node->string);
    if (cJSON_IsNumber(node))
        return read_number(reader, node, value);
    if (cJSON_IsString(node)) {
        value->kind = VALUE_STRING;
        value->string = copy_string(reader, node->valuestring);
    } else if (cJSON_IsBool(node)) {
        value->kind = VALUE_BOOL;
        value->boolean = cJSON_IsTrue(node);
    } else if (!cJSON_IsNull(node)) {
        value->kind = cJSON_IsArray(node) ? VALUE_LIST : VALUE_OBJECT;
        for (const cJSON *child = node->child; child; child = child->next)
            if (!read_node(reader, child,
                           value_append(value, value_new(reader->arena, VALUE_NULL))))
                return false;
    }
    return true;
}

bool json_is_utf16(const char *text, size_t length)
{
    if (length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return true;
    return length >= 4 && (((text[0] == '{' || text[0] == '[') && !text[1] && !text[3]) ||
                           ((text[1] == '{' || text[1] == '[') && !text[0] && !text[2]));
}

static struct value *read_scanned(struct reader *reader)
{
    struct json_scanner stop = reader->scanner;
    cJSON *tree = cJSON_ParseWithLengthOpts(stop.at, (size_t)(stop.end - stop.at), &stop.at, false);

    if (!tree) {
        json_scan_refuse(&stop, "a comma, colon, quote, bracket or value is missing or misplaced",
                         reader->err);
        return NULL;
    }
    struct value *root = value_new(reader->arena, VALUE_NULL);
    const bool ok = read_node(reader, tree, root) &&
                    (!reader->arena->exhausted || error_no_memory(reader->err));
    cJSON_Delete(tree);
    return ok ? root : NULL;
}

struct value *json_read(struct arena *arena, const char *text, size_t length, int max_depth,
                        struct charge *charge, struct error *err)
{
    const size_t bom_bytes = length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    struct reader reader = {arena, {text, text + length, text + bom_bytes}, err};
    size_t token_count;

    if (json_is_utf16(text, length)) {
        error_record(err, ERROR_INVALID_FORMAT, NULL,
                     "the text is UTF-16 or UTF-32, and JSON must be UTF-8; save it as UTF-8");
        return NULL;
    }
    if (!json_scan(reader.scanner, max_depth, &token_count, err) ||
        (charge && !charge_add(charge, token_count * TOKEN_BYTES + 2 * length, err)))
        return NULL;
    return read_scanned(&reader);
}
