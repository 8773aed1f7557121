#include "server/auth/token_file.h"

#include <string.h>
#include <strings.h>

#include "server/base/quantity.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
enum { MAX_WORDS = 4 };

static bool refuse(const struct token_line *line, const char *problem, struct error *err)
{
    return error_invalid(err, NULL, "line %d: %s", line->number, problem);
}

/* Stops at a comment, or at one word too many. */
static int split_words(char *text, char *words[static MAX_WORDS + 1])
{
    int count = 0;

    while (text && count <= MAX_WORDS) {
        char *word = strsep(&text, " \t");

        if (*word == '#')
            break;
        if (*word)
            words[count++] = word;
    }
    return count;
}

static bool is_ascii(const char *word)
{
    while (*word >= '!' && *word <= '~')
        word++;
    return !*word;
}

static bool read_role(const char *word, enum role *role)
{
    for (int i = 0; role_names[i]; i++)
        if (strcasecmp(word, role_names[i]) == 0) {
            *role = (enum role)i;
            return true;
        }
    return false;
}

static bool read_words(struct token_line *line, char *const *words, int count, struct error *err)
{
    struct error bad_name;
    double quota = -1;

    for (int i = 0; i < count; i++)
        if (!is_ascii(words[i]))
            return refuse(line, "a character is not plain ASCII, such as a no-break space", err);
    if (count < MAX_WORDS - 1 || count > MAX_WORDS)
        return refuse(line,
                      "expected TOKEN NAMESPACE ROLE [QUOTA], with spaces or tabs between them and "
                      "none inside",
                      err);
    /* The characters that an Authorization header can carry. */
    if (words[0][strspn(words[0], ALPHANUMERIC "-._~+/=")])
        return refuse(line, "a token has only letters, digits and -._~+/=, and no quotes", err);
    if (!engine_check_namespace(words[1], &bad_name))
        return refuse(line, bad_name.message, err);
    if (!read_role(words[2], &line->role))
        return refuse(line, "the role, which is the third word, must be read, write or admin", err);
    if (count == MAX_WORDS && (!quantity_read(words[3], size_units, &quota) || quota < 1))
        return refuse(line, "the quota must be a size above zero, such as 8GiB, or left out", err);
    line->token = words[0];
    line->namespace = words[1];
    line->quota_bytes = (int64_t)quota;
    return true;
}

/* Ends the line at *rest, which LF, CRLF or CR ends, and moves to the next. */
static char *take_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");

    *rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return line;
}

static bool read_lines(struct arena *arena, char *rest, struct token_line **last, struct error *err)
{
    for (int number = 1; *rest; number++) {
        char *words[MAX_WORDS + 1];
        const int count = split_words(take_line(&rest), words);

        if (count == 0)
            continue;
        struct token_line *line = arena_alloc(arena, sizeof *line);
        if (!line)
            return error_no_memory(err);
        line->number = number;
        if (!read_words(line, words, count, err))
            return false;
        *last = line;
        last = &line->next;
    }
    return true;
}

struct token_line *token_file_parse(struct arena *arena, const char *text, size_t length,
                                    struct error *err)
{
    const size_t bom_bytes = length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    char *copy = arena_string(arena, text + bom_bytes, length - bom_bytes);
    struct token_line *first = NULL;

    if (!copy)
        error_no_memory(err);
    else if (memchr(text, '\0', length))
        error_record(err, ERROR_INVALID_ARGUMENT, NULL,
                     "the file is UTF-16, or not text; save it as UTF-8");
    else if (!read_lines(arena, copy, &first, err))
        return NULL;
    else if (!first)
        error_record(err, ERROR_INVALID_ARGUMENT, NULL,
                     "the file has no line of TOKEN NAMESPACE ROLE [QUOTA]");
    return first;
}
