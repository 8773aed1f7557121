#include "server/wire/json_scan.h"

#include <ctype.h>
#include <string.h>

#include "server/wire/utf8.h"

enum { END = -1, CJSON_MAX_NUMBER_LENGTH = 63 };

bool json_scan_refuse(const struct json_scanner *scanner, const char *problem, struct error *err)
{
    size_t line = 1, column = 1;

    for (const char *at = scanner->start; at < scanner->at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    error_record(err, ERROR_INVALID_FORMAT, NULL, "malformed JSON at line %zu, column %zu: %s",
                 line, column, problem);
    error_add_detail(err, "offset", scanner->at - scanner->start);
    return false;
}

static int peek(const struct json_scanner *scanner)
{
    return scanner->at < scanner->end ? (unsigned char)*scanner->at : END;
}

static bool take_one_of(struct json_scanner *scanner, const char *set)
{
    const int next = peek(scanner);

    while (*set && *set != next) /* strchr takes longer on so few */
        set++;
    scanner->at += *set != '\0';
    return *set != '\0';
}

static bool take_word(struct json_scanner *scanner, const char *word)
{
    const size_t length = strlen(word);

    if ((size_t)(scanner->end - scanner->at) < length || memcmp(scanner->at, word, length) != 0)
        return false;
    scanner->at += length;
    return true;
}

static bool looks_at(struct json_scanner scanner, const char *word)
{
    return take_word(&scanner, word);
}

static bool take_digits(struct json_scanner *scanner)
{
    const char *first = scanner->at;

    while (isdigit(peek(scanner)))
        scanner->at++;
    return scanner->at > first;
}

static void skip_space(struct json_scanner *scanner)
{
    for (int next; (next = peek(scanner)) == ' ' || next == '\n' || next == '\r' || next == '\t';)
        scanner->at++;
}

static bool take_number(struct json_scanner *scanner)
{
    take_one_of(scanner, "-");
    if (take_one_of(scanner, "0") ? isdigit(peek(scanner)) : !take_digits(scanner))
        return false;
    if (take_one_of(scanner, ".") && !take_digits(scanner))
        return false;
    if (!take_one_of(scanner, "eE"))
        return true;
    take_one_of(scanner, "+-");
    return take_digits(scanner);
}

/* Each scan_ function returns what is wrong at scanner->at, or NULL. */
static const char *scan_number(struct json_scanner *scanner)
{
    const char *first = scanner->at;

    if (!take_number(scanner))
        return "a number is written as in 7, -0.5 or 1e3";
    return scanner->at - first > CJSON_MAX_NUMBER_LENGTH
               ? "a number has more than 63 characters; use an exponent"
               : NULL;
}

static const char *scan_escape(struct json_scanner *scanner)
{
    if (take_one_of(scanner, "\"\\/bfnrt"))
        return NULL;
    if (looks_at(*scanner, "u0000"))
        return "a string cannot hold \\u0000";
    if (!take_one_of(scanner, "u"))
        return "unknown escape; write a backslash as \\\\";
    for (int i = 0; i < 4; i++)
        if (!take_one_of(scanner, "0123456789abcdefABCDEF"))
            return "\\u takes four hexadecimal digits";
    return NULL;
}

static const char *scan_string(struct json_scanner *scanner)
{
    for (scanner->at++; peek(scanner) != '"';) {
        const int next = peek(scanner);

        if (next < ' ')
            return "a string is not closed, or holds a control character that is not escaped";
        const size_t length =
            next < 0x80 ? 1 : utf8_length(scanner->at, (size_t)(scanner->end - scanner->at));
        if (length == 0)
            return "the text is not UTF-8; save it as UTF-8";
        scanner->at += length;
        const char *problem = next == '\\' ? scan_escape(scanner) : NULL;
        if (problem)
            return problem;
    }
    scanner->at++;
    return NULL;
}

static const char *explain_stray(struct json_scanner scanner)
{
    if (looks_at(scanner, "NaN") || looks_at(scanner, "Infinity") || looks_at(scanner, "-Infinity"))
        return "write non-finite numbers as the strings \"NaN\", \"Infinity\" and \"-Infinity\"";
    if (peek(&scanner) == END)
        return "the text ends before the value does";
    if (peek(&scanner) == '\'' || looks_at(scanner, "“"))
        return "strings and keys take straight double quotes";
    if (peek(&scanner) == '`')
        return "this is a Markdown fence; send only the JSON inside it";
    if (take_one_of(&scanner, "/#"))
        return "JSON has no comments";
    if (isalpha(peek(&scanner)))
        return "strings and keys take double quotes; the only bare words are true, false and null";
    return "unexpected character";
}

static const char *scan_scalar(struct json_scanner *scanner)
{
    if (peek(scanner) == '"')
        return scan_string(scanner);
    if (isdigit(peek(scanner)) || (peek(scanner) == '-' && !looks_at(*scanner, "-Infinity")))
        return scan_number(scanner);
    if (take_word(scanner, "true") || take_word(scanner, "false") || take_word(scanner, "null"))
        return NULL;
    return explain_stray(*scanner);
}

static bool is_at_closing_bracket(struct json_scanner scanner)
{
    skip_space(&scanner);
    return take_one_of(&scanner, "]}");
}

bool json_scan(struct json_scanner scanner, int max_depth, size_t *token_count, struct error *err)
{
    int depth = 0;

    *token_count = 0;
    skip_space(&scanner);
    do {
        const int next = peek(&scanner);

        if (next == '[' || next == '{') {
            if (++depth > max_depth)
                return error_set(err, ERROR_TOO_LARGE, NULL,
                                 "the JSON nests more than %d deep; flatten it or raise "
                                 "--max-json-depth",
                                 max_depth);
            scanner.at++;
            ++*token_count;
        } else if (depth > 0 && take_one_of(&scanner, ",:]}")) {
            depth -= next == ']' || next == '}';
            if (next == ',' && is_at_closing_bracket(scanner))
                return json_scan_refuse(&scanner, "JSON has no trailing commas", err);
        } else {
            const char *problem = scan_scalar(&scanner);

            if (problem)
                return json_scan_refuse(&scanner, problem, err);
            ++*token_count;
        }
        skip_space(&scanner);
    } while (depth > 0);
    return peek(&scanner) == END || json_scan_refuse(&scanner, "more text follows the value", err);
}

const char *json_scan_next_number(struct json_scanner *scanner)
{
    while (*scanner->at != '-' && !isdigit(peek(scanner)))
        if (*scanner->at == '"')
            scan_string(scanner);
        else
            scanner->at++;
    const char *first = scanner->at;
    take_number(scanner);
    return first;
}
