/* Python's grammar of expressions. Failures are as in formula_term.h. */
#pragma once

#include "engine/bind/formula_term.h"
#include "engine/bind/formula_token.h"

/* Of brackets, signs and powers. Only these recurse, here and in whatever walks a term. */
enum { FORMULA_MAX_DEPTH = 64 };

struct parser {
    struct lexer lexer;
    struct translation translation;
    int depth;
};

/* One expression, or a tuple if commas follow. It stops at the first token that is no part of it.
 */
struct term *parser_expressions(struct parser *parser);
/* Records that the token is not what belongs here, with advice if the slip is a known one. */
void parser_refuse_token(const struct parser *parser, const char *expected);
