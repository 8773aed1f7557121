#include "engine/bind/formula_parser.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/bind/formula_select.h"
#include "engine/bind/name.h"

typedef struct term *item_parser(struct parser *parser);

static struct term *parse_expression(struct parser *parser);

static const char *advice_for(const struct lexer *lexer)
{
    static const char *const known[][2] = {
        {"and", "write (a) & (b), or logical_and(a, b)"},
        {"&&", "write (a) & (b), or logical_and(a, b)"},
        {"or", "write (a) | (b), or logical_or(a, b)"},
        {"||", "write (a) | (b), or logical_or(a, b)"},
        {"not", "write ~(a) for a bool array, or logical_not(a)"},
        {"if", "write where(condition, a, b)"},
        {"is", "write == or !="},
        {"in", "write any(a == b)"},
        {"for", "operations work on whole arrays, and a loop is a step of its own"},
        {"=", "== compares, and a step holds one assignment"},
        {":", "a range belongs in a subscript, and arange makes an array of one"},
    };

    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (lexer_at(lexer, known[i][0]))
            return known[i][1];
    if (lexer->token.kind == TOKEN_END || lexer->token.kind == TOKEN_SYMBOL)
        return NULL;
    return lexer->token.starts_line ? "a step holds one assignment"
                                    : "an operator or a comma may be missing";
}

void parser_refuse_token(const struct parser *parser, const char *expected)
{
    const struct token *token = &parser->lexer.token;
    const char *advice = advice_for(&parser->lexer);
    char quoted[48];

    snprintf(quoted, sizeof quoted, "\"%.40s\"", token->text);
    formula_record(parser->lexer.err, token->column, "expected %s, and found %s%s%s", expected,
                   token->kind == TOKEN_END      ? "the end of the formula"
                   : token->kind == TOKEN_NUMBER ? "a number"
                   : token->kind == TOKEN_STRING ? "a string"
                                                 : quoted,
                   advice ? "; " : "", advice ? advice : "");
}

static struct term *refuse_token(const struct parser *parser, const char *expected)
{
    parser_refuse_token(parser, expected);
    return NULL;
}

/* Moves past the token, and returns `term`. */
static struct term *advance_with(struct parser *parser, struct term *term)
{
    return term && lexer_advance(&parser->lexer) ? term : NULL;
}

static struct term *term_here(struct parser *parser, enum term_kind kind)
{
    return term_new(&parser->translation, kind, parser->lexer.token.column);
}

/* From an opening bracket to past the closing one. Round brackets and subscripts that have one
 * item and no comma give just that item, if they are `grouping`. */
static struct term *parse_items(struct parser *parser, enum term_kind kind, const char *closing,
                                item_parser *parse_item, bool grouping)
{
    struct lexer *lexer = &parser->lexer;
    const char *opening = lexer->token.text;
    struct term *items = advance_with(parser, term_here(parser, kind));

    while (items && !lexer_at(lexer, closing)) {
        if (lexer->token.kind == TOKEN_END)
            return formula_fail(lexer->err, items->column, "this \"%s\" is never closed", opening);
        if (!term_append(items, parse_item(parser)))
            return NULL;
        if (lexer_at(lexer, ",")) {
            grouping = false;
            items = advance_with(parser, items);
        } else if (!lexer_at(lexer, closing) && lexer->token.kind != TOKEN_END) {
            char expected[16];

            snprintf(expected, sizeof expected, "\",\" or \"%s\"", closing);
            return refuse_token(parser, expected);
        }
    }
    return advance_with(parser, items && grouping && items->first ? items->first : items);
}

static struct term *parse_keyed(struct parser *parser, const char *separator)
{
    const char *key = parser->lexer.token.text;

    if (!lexer_advance(&parser->lexer))
        return NULL;
    if (!lexer_at(&parser->lexer, separator))
        return refuse_token(parser, "\":\" after the key");
    struct term *term = lexer_advance(&parser->lexer) ? parse_expression(parser) : NULL;
    if (term)
        term->key = key;
    return term;
}

static struct term *parse_dict_item(struct parser *parser)
{
    if (parser->lexer.token.kind != TOKEN_STRING)
        return formula_fail(parser->lexer.err, parser->lexer.token.column,
                            "a key is a quoted string, as in {\"name\": \"gaussian\"}");
    return parse_keyed(parser, ":");
}

static struct term *parse_argument(struct parser *parser)
{
    return lexer_at_keyword(&parser->lexer) ? parse_keyed(parser, "=") : parse_expression(parser);
}

/* A position, or start:stop:step with None for what is left out. */
static struct term *parse_entry(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct term *range = term_here(parser, TERM_RANGE);

    while (range) {
        const bool is_left_out = lexer_at(lexer, ":") ||
                                 (range->first && (lexer_at(lexer, ",") || lexer_at(lexer, "]") ||
                                                   lexer->token.kind == TOKEN_END));

        if (!term_append(range,
                         is_left_out ? term_here(parser, TERM_NONE) : parse_expression(parser)))
            return NULL;
        if (!lexer_at(lexer, ":"))
            return range->count == 1 ? range->first : range;
        if (range->count == 3)
            return formula_fail(lexer->err, lexer->token.column, "a range is start:stop:step");
        range = advance_with(parser, range);
    }
    return NULL;
}

static struct term *name_term(struct parser *parser, const char *name, int column)
{
    struct error *err = parser->lexer.err;

    if (strncmp(name, FORMULA_TEMPORARY, strlen(FORMULA_TEMPORARY)) == 0)
        return formula_fail(err, column, "names that start with \"%s\" are the server's own",
                            FORMULA_TEMPORARY);
    if (!name_check(name + (*name == '$'), NULL, err)) {
        error_add_detail(err, "column", column);
        return NULL;
    }
    struct term *term = term_new(&parser->translation, TERM_NAME, column);
    if (term)
        term->text = name;
    return term;
}

static struct term *parse_call(struct parser *parser, const char *name, int column)
{
    struct term *arguments = parse_items(parser, TERM_TUPLE, ")", parse_argument, false);

    if (!arguments)
        return NULL;
    for (const struct term *item = arguments->first; item; item = item->next)
        if (item->key && item->next && !item->next->key)
            return formula_fail(parser->lexer.err, item->next->column,
                                "a positional argument cannot follow a keyword");
    if (strcmp(name, "array") != 0)
        return term_call(&parser->translation, name, arguments, column);
    const struct term *only = arguments->count == 1 ? arguments->first : NULL;
    if (!only || only->kind != TERM_STRING || only->key)
        return formula_fail(parser->lexer.err, column,
                            "array takes one quoted name; a list is an array as it stands, and "
                            "astype([1, 2], float32) gives it a dtype");
    return name_term(parser, only->text, column);
}

static struct term *parse_number(struct parser *parser, struct number number)
{
    struct term *term = term_here(parser, TERM_NUMBER);

    if (term)
        term->number = number;
    return advance_with(parser, term);
}

static struct term *parse_word(struct parser *parser)
{
    static const struct {
        const char *word;
        struct number number;
    } constants[] = {
        {"True", {NUMBER_BOOL, 1}},
        {"False", {NUMBER_BOOL, 0}},
        {"NaN", {NUMBER_REAL, .re = NAN}},
        {"Infinity", {NUMBER_REAL, .re = INFINITY}},
    };
    struct lexer *lexer = &parser->lexer;
    const char *word = lexer->token.text;
    const int column = lexer->token.column;

    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (lexer_at(lexer, constants[i].word))
            return parse_number(parser, constants[i].number);
    if (lexer_at(lexer, "None"))
        return advance_with(parser, term_here(parser, TERM_NONE));
    if (lexer_at(lexer, "not"))
        return refuse_token(parser, "a value");
    if (!lexer_advance(lexer))
        return NULL;
    return *word != '$' && lexer_at(lexer, "(") ? parse_call(parser, word, column)
                                                : name_term(parser, word, column);
}

static struct term *parse_atom(struct parser *parser)
{
    const struct lexer *lexer = &parser->lexer;

    if (lexer->token.kind == TOKEN_NUMBER)
        return parse_number(parser, lexer->token.number);
    if (lexer->token.kind == TOKEN_WORD)
        return parse_word(parser);
    if (lexer->token.kind == TOKEN_STRING) {
        struct term *term = term_here(parser, TERM_STRING);

        if (term)
            term->text = lexer->token.text;
        return advance_with(parser, term);
    }
    if (lexer_at(lexer, "("))
        return parse_items(parser, TERM_TUPLE, ")", parse_expression, true);
    if (lexer_at(lexer, "["))
        return parse_items(parser, TERM_LIST, "]", parse_expression, false);
    if (lexer_at(lexer, "{"))
        return parse_items(parser, TERM_DICT, "}", parse_dict_item, false);
    if (lexer_at(lexer, "..."))
        return advance_with(parser, term_here(parser, TERM_ELLIPSIS));
    return refuse_token(parser, "a value");
}

static struct term *parse_attribute(struct parser *parser, struct term *x)
{
    struct lexer *lexer = &parser->lexer;
    const int column = lexer->token.column;
    const char *name = NULL;

    do {
        if (!lexer_advance(lexer))
            return NULL;
        if (lexer->token.kind != TOKEN_WORD)
            return formula_fail(lexer->err, column,
                                "\".\" needs an attribute after it; * / ** are elementwise as they "
                                "stand, and array(\"a.1\") spells a name that has a dot");
        name = lexer->token.text;
        if (!lexer_advance(lexer))
            return NULL;
    } while (lexer_at(lexer, ".") && (strcmp(name, "linalg") == 0 || strcmp(name, "fft") == 0));
    if (lexer_at(lexer, "("))
        return formula_fail(lexer->err, column,
                            "there are no methods or modules; write %.64s(x, ...)", name);
    return term_attribute(&parser->translation, x, name, column);
}

static struct term *parse_subscript(struct parser *parser, struct term *x)
{
    const int column = parser->lexer.token.column;
    struct term *index = parse_items(parser, TERM_TUPLE, "]", parse_entry, true);

    if (index && index->column == column && index->count == 0)
        return formula_fail(parser->lexer.err, column, "this subscript is empty");
    return index ? term_subscript(&parser->translation, x, index, column) : NULL;
}

static struct term *parse_primary(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct term *term = parse_atom(parser);

    while (term && (lexer_at(lexer, "[") || lexer_at(lexer, ".")))
        term = lexer_at(lexer, "[") ? parse_subscript(parser, term) : parse_attribute(parser, term);
    if (term && lexer_at(lexer, "("))
        return formula_fail(lexer->err, lexer->token.column,
                            "%s cannot be called; a product needs *, and a subscript is in [ ]",
                            term_kind_name(term));
    return term;
}

/* The operator that the token is, among those with a precedence in this range, or -1. */
static int operator_here(const struct parser *parser, enum precedence least, enum precedence most)
{
    for (int i = 0; parser->lexer.token.kind == TOKEN_SYMBOL && i < OPERATOR_COUNT; i++)
        if (formula_operators[i].precedence >= least && formula_operators[i].precedence <= most &&
            lexer_at(&parser->lexer, formula_operators[i].symbol))
            return i;
    return -1;
}

/* Signs and powers, which group from the right: -a ** -b is -(a ** (-b)). */
static struct term *parse_factor(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const int sign = operator_here(parser, PRECEDENCE_UNARY, PRECEDENCE_UNARY);

    if (parser->depth > FORMULA_MAX_DEPTH)
        return formula_fail(lexer->err, lexer->token.column,
                            "brackets, signs and powers nest at most %d deep; use several steps",
                            FORMULA_MAX_DEPTH);
    parser->depth++;
    struct term *term = sign < 0 ? parse_primary(parser) : NULL;
    if (sign >= 0 || (term && lexer_at(lexer, "**"))) {
        const int column = lexer->token.column;
        struct term *right = lexer_advance(lexer) ? parse_factor(parser) : NULL;

        if (!right)
            return NULL;
        term = term ? term_operate(&parser->translation, OPERATOR_POW, term, right, column)
                    : term_operate(&parser->translation, sign, right, NULL, column);
    }
    parser->depth--;
    return term;
}

/* Operators that group from the left and bind at least so tightly. */
static struct term *parse_binary(struct parser *parser, enum precedence least)
{
    struct term *left = parse_factor(parser);

    while (left) {
        const int which = operator_here(parser, least, PRECEDENCE_PRODUCT);
        const int column = parser->lexer.token.column;

        if (which < 0)
            break;
        struct term *right = lexer_advance(&parser->lexer)
                                 ? parse_binary(parser, formula_operators[which].precedence + 1)
                                 : NULL;
        left = right ? term_operate(&parser->translation, which, left, right, column) : NULL;
    }
    return left;
}

/* a < b < c is (a < b) & (b < c), with b computed once. */
static struct term *parse_expression(struct parser *parser)
{
    struct translation *translation = &parser->translation;
    struct term *left = parse_binary(parser, PRECEDENCE_OR), *all = NULL;

    while (left) {
        const int which = operator_here(parser, PRECEDENCE_COMPARISON, PRECEDENCE_COMPARISON);
        const int column = parser->lexer.token.column;

        if (which < 0)
            return all ? all : left;
        struct term *right =
            lexer_advance(&parser->lexer) ? parse_binary(parser, PRECEDENCE_OR) : NULL;
        struct term *link = right ? term_operate(translation, which, left, right, column) : NULL;
        all = link && all ? term_operate(translation, OPERATOR_AND, all, link, column) : link;
        left = all ? right : NULL;
    }
    return NULL;
}

struct term *parser_expressions(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct term *first = parse_expression(parser);

    if (!first || !lexer_at(lexer, ","))
        return first;
    struct term *tuple =
        term_append(term_new(&parser->translation, TERM_TUPLE, first->column), first);
    while (tuple && lexer_at(lexer, ",")) {
        tuple = advance_with(parser, tuple);
        if (tuple && lexer->token.kind != TOKEN_END && !lexer_at(lexer, "="))
            tuple = term_append(tuple, parse_expression(parser));
    }
    return tuple;
}
