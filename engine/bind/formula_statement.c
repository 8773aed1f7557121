/* The two forms of a whole formula: an assignment, and an expression alone. */
#include <string.h>

#include "engine/bind/formula.h"
#include "engine/bind/formula_parser.h"

enum { FORMULA_MAX_BYTES = 65536 };

static struct term *parse_to_end(struct parser *parser)
{
    struct term *term = parser_expressions(parser);

    if (!term || parser->lexer.token.kind == TOKEN_END)
        return term;
    parser_refuse_token(parser, "an operator or the end of the formula");
    return NULL;
}

/* The last call, which gives the term's value and has no "out" yet. */
static struct term *open_call(struct translation *translation, struct term *term)
{
    return term_is_open(term) ? term : term_alias(translation, term);
}

static bool assign_one(struct translation *translation, const struct term *target,
                       struct term *term)
{
    struct value *names = value_new(translation->arena, VALUE_LIST);

    if (term_is_open(term) && term->count != 1)
        return term_value(translation, term, NULL); /* which refuses it */
    value_append(names, value_string(translation->arena, target->text));
    term = open_call(translation, term);
    return term && term_name_results(translation, term, names);
}

/* Among several targets, `_` drops its value, where elsewhere it names a resident array. */
static bool is_dropped(const struct term *target)
{
    return strcmp(target->text, "_") == 0;
}

static bool assign_results(struct translation *translation, const struct term *targets,
                           struct term *term)
{
    struct value *names = value_new(translation->arena, VALUE_LIST);

    for (const struct term *target = targets->first; target; target = target->next)
        value_append(names, value_string(translation->arena,
                                         is_dropped(target) ? translation_temporary(translation)
                                                            : target->text));
    return term_name_results(translation, term, names);
}

/* Every value is read before any target changes, so that `$a, $b = $b, $a` swaps. */
static bool assign_items(struct translation *translation, const struct term *targets,
                         struct term *items)
{
    struct term held = {TERM_TUPLE};

    for (struct term *item = items->first, *next = NULL; item; item = next) {
        next = item->next;
        struct term *call = open_call(translation, item);
        if (!call || !term_value(translation, call, NULL))
            return false;
        term_append(&held, call);
    }
    struct term *item = held.first;
    for (const struct term *target = targets->first; target && item;
         target = target->next, item = item->next)
        if (!is_dropped(target) && !assign_one(translation, target, item))
            return false;
    return true;
}

static bool assign_several(struct translation *translation, const struct term *targets,
                           struct term *term, int column)
{
    const struct op *op = term_is_open(term) ? term->call->op : NULL;

    if (op && (op->lists_results || (term->count > 1 && term->count == targets->count)))
        return assign_results(translation, targets, term);
    if (term_is_sequence(term) && term->count == targets->count)
        return assign_items(translation, targets, term);
    const int count = op || term_is_sequence(term) ? term->count : 1;
    return formula_refuse(translation->err, column,
                          "the left of \"=\" is a list of %d name%s, and %s gives %s%d value%s",
                          targets->count, targets->count == 1 ? "" : "s",
                          op ? op->name : "the right", count == 1 ? "just " : "", count,
                          count == 1 ? "" : "s");
}

static bool check_target(struct error *err, const struct term *target)
{
    return target->kind == TERM_NAME ||
           formula_refuse(err, target->column,
                          "only a name can be assigned, not %s; array(\"my-name\") spells one "
                          "that is not a word, and where(mask, a, b) replaces part of an array",
                          term_kind_name(target));
}

static bool check_targets(struct error *err, const struct term *targets)
{
    if (!term_is_sequence(targets) || targets->count == 0)
        return check_target(err, targets);
    for (const struct term *target = targets->first; target; target = target->next)
        if (!check_target(err, target))
            return false;
    return true;
}

/* The operator of `+=` and its like, or -1. */
static int augmenting_operator(const struct token *token)
{
    for (int i = 0; token->kind == TOKEN_SYMBOL && i < OPERATOR_COUNT; i++) {
        const size_t length = strlen(formula_operators[i].symbol);

        if (formula_operators[i].precedence != PRECEDENCE_COMPARISON &&
            strncmp(token->text, formula_operators[i].symbol, length) == 0 &&
            strcmp(token->text + length, "=") == 0)
            return i;
    }
    return -1;
}

static bool parse_assignment(struct parser *parser)
{
    struct translation *translation = &parser->translation;
    struct lexer *lexer = &parser->lexer;
    struct term *left = parser_expressions(parser);

    if (!left)
        return false;
    const int which = augmenting_operator(&lexer->token), column = lexer->token.column;
    if (lexer->token.kind == TOKEN_END)
        return (term_is_open(left) && left->count == 0) ||
               formula_refuse(lexer->err, 1,
                              "this step has no \"=\"; name its result, as in $y = 2 * x");
    if (which < 0 && !lexer_at(lexer, "=")) {
        parser_refuse_token(parser, "\"=\"");
        return false;
    }
    if (!(which < 0 ? check_targets : check_target)(lexer->err, left) || !lexer_advance(lexer))
        return false;
    struct term *right = parse_to_end(parser);
    if (right && which >= 0)
        right = term_operate(translation, which, left, right, column);
    return right && (term_is_sequence(left) ? assign_several(translation, left, right, column)
                                            : assign_one(translation, left, right));
}

static bool parse_alone(struct parser *parser)
{
    struct term *term = parser_expressions(parser);

    if (term && (lexer_at(&parser->lexer, "=") || augmenting_operator(&parser->lexer.token) >= 0))
        return formula_refuse(parser->lexer.err, parser->lexer.token.column,
                              "this formula is an expression, and assigns nothing; \"out\" keeps "
                              "its value, and == compares");
    if (term && parser->lexer.token.kind != TOKEN_END) {
        parser_refuse_token(parser, "an operator or the end of the formula");
        return false;
    }
    return term && open_call(&parser->translation, term);
}

static struct formula_call *translate(struct arena *arena, const struct formula_callees *callees,
                                      const char *text, bool (*parse)(struct parser *),
                                      struct error *err)
{
    struct parser parser = {{arena, err, text, 1},
                            {arena, callees, err, {.budget = arena->budget}}};

    if (strnlen(text, FORMULA_MAX_BYTES + 1) > FORMULA_MAX_BYTES)
        return formula_fail(err, 1,
                            "a formula has at most %d bytes; use several steps, and send data as "
                            "an array",
                            FORMULA_MAX_BYTES);
    const bool has_token = lexer_advance(&parser.lexer);
    if (has_token && parser.lexer.token.kind == TOKEN_END)
        return formula_fail(err, 1, "the formula is empty");
    const bool parsed = has_token && parse(&parser);
    arena->exhausted |= parser.translation.terms.exhausted;
    arena_clear(&parser.translation.terms);
    if (arena->exhausted)
        error_no_memory(err);
    return parsed && !arena->exhausted ? parser.translation.first : NULL;
}

struct formula_call *formula_translate(struct arena *arena, const struct formula_callees *callees,
                                       const char *text, struct error *err)
{
    return translate(arena, callees, text, parse_assignment, err);
}

struct formula_call *formula_translate_expression(struct arena *arena,
                                                  const struct formula_callees *callees,
                                                  const char *text, struct error *err)
{
    return translate(arena, callees, text, parse_alone, err);
}
