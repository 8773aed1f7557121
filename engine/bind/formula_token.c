#include "engine/bind/formula_token.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"

void formula_record(struct error *err, int column, const char *format, ...)
{
    char message[sizeof err->message];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    error_record(err, ERROR_INVALID_ARGUMENT, NULL, "%s", message);
    error_add_detail(err, "column", column);
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static void move_to(struct lexer *lexer, const char *to)
{
    for (; lexer->rest < to; lexer->rest++)
        lexer->column += !is_continuation(*lexer->rest);
}

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* Past spaces, line ends and comments. */
static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n\f");
        if (*at == '#')
            at += strcspn(at, "\n");
        else if (*at == '\\' && (at[1] == '\n' || at[1] == '\r'))
            at++;
        else
            return at;
    }
}

static bool read_word(struct lexer *lexer)
{
    const char *end = lexer->rest + (*lexer->rest == '$');

    if (!is_word_letter(*end))
        return formula_refuse(lexer->err, lexer->column,
                              "\"$\" starts the name of a temporary, as in $x, with no space");
    while (is_word_letter(*end))
        end++;
    lexer->token.kind = TOKEN_WORD;
    lexer->token.text = arena_string(lexer->arena, lexer->rest, (size_t)(end - lexer->rest));
    move_to(lexer, end);
    return lexer->token.text || error_no_memory(lexer->err);
}

static bool read_string(struct lexer *lexer)
{
    const char *const start = lexer->rest + 1, *end = start;

    for (; *end != *lexer->rest; end++) {
        if (!*end || *end == '\n')
            return formula_refuse(lexer->err, lexer->column, "this string has no closing %c",
                                  *lexer->rest);
        if (*end == '\\' && (!*++end || !strchr("\\'\"", *end))) {
            move_to(lexer, end - 1);
            return formula_refuse(lexer->err, lexer->column,
                                  "in a string, a backslash comes only before a quote or another "
                                  "backslash");
        }
    }
    char *text = arena_alloc(lexer->arena, (size_t)(end - start) + 1);
    if (!text)
        return error_no_memory(lexer->err);
    lexer->token.kind = TOKEN_STRING;
    lexer->token.text = text;
    for (const char *at = start; at < end; at++) {
        at += *at == '\\';
        *text++ = *at;
    }
    move_to(lexer, end + 1);
    return true;
}

/* 16 for what is no digit in any base. */
static int digit_of(char letter)
{
    if (!isxdigit((unsigned char)letter))
        return 16;
    return letter <= '9' ? letter - '0' : tolower((unsigned char)letter) - 'a' + 10;
}

/* Past digits, with single underscores between them. */
static const char *skip_digits(const char *at, int base)
{
    while (digit_of(*at) < base)
        at += at[1] == '_' && digit_of(at[2]) < base ? 2 : 1;
    return at;
}

static const char *skip_fraction_and_exponent(const char *at)
{
    if (*at == '.')
        at = skip_digits(at + 1, 10);
    if (*at != 'e' && *at != 'E')
        return at;
    const char *digits = at + 1 + (at[1] == '+' || at[1] == '-');
    return digit_of(*digits) < 10 ? skip_digits(digits, 10) : at;
}

static bool read_integer(const char *at, const char *end, int base, wide_int *integer)
{
    const wide_int most = (((wide_int)1 << 126) - 1) * 2 + 1;

    for (*integer = 0; at < end; at++) {
        if (*at == '_')
            continue;
        if (*integer > (most - digit_of(*at)) / base)
            return false;
        *integer = *integer * base + digit_of(*at);
    }
    return true;
}

static bool read_real(struct lexer *lexer, const char *end, double *real)
{
    char *digits = arena_alloc(lexer->arena, (size_t)(end - lexer->rest) + 1), *next = digits;

    if (!digits)
        return error_no_memory(lexer->err);
    for (const char *at = lexer->rest; at < end; at++)
        if (*at != '_')
            *next++ = *at;
    *real = strtod(digits, NULL);
    return true;
}

static bool refuse_number(const struct lexer *lexer, const char *end)
{
    const char *advice = "";

    if (*end == 'i' && !is_word_letter(end[1]))
        advice = "; an imaginary one ends in j";
    else if (*end == '_')
        advice = "; an underscore goes between two digits";
    else if (is_word_letter(*end) && digit_of(*end) > 9)
        advice = "; a product needs *, and array(\"2d\") spells a name that starts with a digit";
    while (is_word_letter(*end))
        end++;
    return formula_refuse(lexer->err, lexer->column, "\"%.*s\" is not a number%s",
                          (int)MIN(end - lexer->rest, 40), lexer->rest, advice);
}

static int base_of(const char *at)
{
    const int letter = *at == '0' ? tolower((unsigned char)at[1]) : 0;

    return letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
}

static bool read_number(struct lexer *lexer)
{
    struct number *number = &lexer->token.number;
    const int base = base_of(lexer->rest);
    const char *digits = base == 10 ? lexer->rest : lexer->rest + 2 + (lexer->rest[2] == '_');
    const char *whole_end = skip_digits(digits, base);
    const char *end = base == 10 ? skip_fraction_and_exponent(whole_end) : whole_end;
    const bool is_imaginary = base == 10 && (*end == 'j' || *end == 'J');

    if (end == digits || is_word_letter(end[is_imaginary]))
        return refuse_number(lexer, end + is_imaginary);
    lexer->token.kind = TOKEN_NUMBER;
    if (is_imaginary || end != whole_end)
        number->kind = is_imaginary ? NUMBER_COMPLEX : NUMBER_REAL;
    else if (base == 10 && *digits == '0' && digits + strspn(digits, "0_") != end)
        return formula_refuse(lexer->err, lexer->column,
                              "an integer has no leading zeros; an octal one starts with 0o");
    else
        number->kind = read_integer(digits, end, base, &number->integer) ? NUMBER_INT : NUMBER_HUGE;
    if (number->kind != NUMBER_INT &&
        !read_real(lexer, end, is_imaginary ? &number->im : &number->re))
        return false;
    if (number->kind == NUMBER_HUGE && (base < 10 || isinf(number->re)))
        return formula_refuse(lexer->err, lexer->column, "overflow: this integer is too large");
    move_to(lexer, end + is_imaginary);
    return true;
}

/* Good enough to name it in a message, whether or not the text is valid UTF-8. */
static unsigned code_point_at(const char *at)
{
    const unsigned first = (unsigned char)*at;
    const int more = (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
    unsigned code = more ? first & 0x3fU >> more : first;

    for (int i = 1; i <= more && is_continuation(at[i]); i++)
        code = code << 6 | ((unsigned char)at[i] & 0x3f);
    return code;
}

/* Most of these come from a word processor, a web page or another language. */
static bool refuse_character(const struct lexer *lexer)
{
    static const struct {
        unsigned first, last;
        const char *advice;
    } known[] = {
        {'!', '!', "~ negates a bool array, and != compares"},
        {'?', '?', "where(condition, a, b) chooses"},
        {';', ';', "a step holds one assignment, and commas separate the items of a list"},
        {'`', '`', "array(\"my-name\") spells a name that is not a word"},
        {0xa0, 0xa0, "it is a no-break space; type a plain one"},
        {0x202f, 0x202f, "it is a no-break space; type a plain one"},
        {0x2000, 0x200a, "it is a typographic space; type a plain one"},
        {0x3000, 0x3000, "it is a wide space; type a plain one"},
        {0x200b, 0x200f, "it is invisible; delete it"},
        {0xfeff, 0xfeff, "it is an invisible byte order mark; delete it"},
        {0x2018, 0x201f, "it is a smart quote; type a straight one, ' or \""},
        {0x2010, 0x2015, "it is a dash; type the hyphen -"},
        {0x2212, 0x2212, "it is a typographic minus; type the hyphen -"},
        {0xb7, 0xb7, "* multiplies, and @ is the matrix product"},
        {0xd7, 0xd7, "* multiplies"},
        {0xf7, 0xf7, "/ divides"},
        {0xb2, 0xb3, "** is the power"},
        {0x2026, 0x2026, "it is an ellipsis; type three dots"},
        {0x2260, 0x2265, "the comparisons are < <= > >= == !="},
        {0x80, UINT32_MAX, "names and operators are ASCII"},
    };
    const unsigned code = code_point_at(lexer->rest);
    const char *advice = NULL;
    char shown[16];

    for (size_t i = 0; !advice && i < COUNT_OF(known); i++)
        if (code >= known[i].first && code <= known[i].last)
            advice = known[i].advice;
    if (code > ' ' && code < 0x7f)
        snprintf(shown, sizeof shown, "\"%c\"", (char)code);
    else
        snprintf(shown, sizeof shown, "U+%04X", code);
    return formula_refuse(lexer->err, lexer->column, "a formula cannot have the character %s%s%s",
                          shown, advice ? ": " : "", advice ? advice : "");
}

static bool read_symbol(struct lexer *lexer)
{
    /* Each comes before those that it starts with. The parser has advice for "&&" and "||". */
    static const char *const symbols[] = {
        "(",   ")",   "[",   "]",  "{",  "}",  ",",  ":",  "~",  "...", ".",  "**=",
        "//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=", "==",  "!=", "+=",
        "-=",  "*=",  "/=",  "%=", "@=", "&=", "|=", "^=", "&&", "||",  "+",  "-",
        "*",   "/",   "%",   "@",  "&",  "|",  "^",  "<",  ">",  "=",
    };

    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (*symbols[i] == *lexer->rest &&
            strncmp(lexer->rest, symbols[i], strlen(symbols[i])) == 0) {
            lexer->token.kind = TOKEN_SYMBOL;
            lexer->token.text = symbols[i];
            move_to(lexer, lexer->rest + strlen(symbols[i]));
            return true;
        }
    return refuse_character(lexer);
}

bool lexer_advance(struct lexer *lexer)
{
    const char *at = skip_blanks(lexer->rest);
    const bool starts_line = memchr(lexer->rest, '\n', (size_t)(at - lexer->rest));

    move_to(lexer, at);
    lexer->token = (struct token){TOKEN_END, lexer->column, starts_line, ""};
    if (!*at)
        return true;
    if (digit_of(at[*at == '.']) < 10)
        return read_number(lexer);
    if (*at == '$' || is_word_letter(*at))
        return read_word(lexer);
    return *at == '"' || *at == '\'' ? read_string(lexer) : read_symbol(lexer);
}

bool lexer_at(const struct lexer *lexer, const char *text)
{
    return lexer->token.kind != TOKEN_STRING && *lexer->token.text == *text &&
           strcmp(lexer->token.text, text) == 0;
}

bool lexer_at_keyword(const struct lexer *lexer)
{
    const char *next = skip_blanks(lexer->rest);

    return lexer->token.kind == TOKEN_WORD && *next == '=' && next[1] != '=';
}
