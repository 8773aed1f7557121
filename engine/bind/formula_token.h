/* Cuts a formula into tokens, one at a time. */
#pragma once

#include "core/base/arena.h"
#include "engine/bind/formula_number.h"

enum token_kind { TOKEN_END, TOKEN_SYMBOL, TOKEN_WORD, TOKEN_NUMBER, TOKEN_STRING };

struct token {
    enum token_kind kind;
    int column;
    bool starts_line;
    const char *text; /* a symbol; a word, with its "$"; a string's contents; else empty */
    struct number number;
};

/* Start with `rest` at the text and `column` at 1, and advance to the first token. */
struct lexer {
    struct arena *arena;
    struct error *err;
    const char *rest; /* what follows `token` */
    int column;       /* of `rest`, in characters */
    struct token token;
};

bool lexer_advance(struct lexer *lexer);
/* Whether the token is this symbol or word. */
bool lexer_at(const struct lexer *lexer, const char *text);
/* Whether the token is a word that a single "=" follows. */
bool lexer_at_keyword(const struct lexer *lexer);

/* Records invalid_argument with a `column`. */
void formula_record(struct error *err, int column, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same, as an expression that is false or NULL. */
#define formula_refuse(...) (formula_record(__VA_ARGS__), false)
#define formula_fail(...) (formula_record(__VA_ARGS__), NULL)
