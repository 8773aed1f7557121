/* The pieces of an expression, and the calls that combine them. A call is appended as soon as its
 * arguments are parsed, and gets its "out" when it is known who wants the result.
 *
 * Whatever returns a pointer returns NULL on failure. Either err is set then, or an arena is
 * exhausted, which the caller checks once, at the end. */
#pragma once

#include "engine/bind/formula.h"
#include "engine/bind/formula_number.h"

enum term_kind {
    TERM_NUMBER,
    TERM_NONE,
    TERM_ELLIPSIS,
    TERM_STRING,
    TERM_NAME,
    TERM_CALL,
    TERM_LIST,
    TERM_TUPLE,
    TERM_DICT,
    TERM_RANGE, /* its items are start, stop and perhaps step */
};

struct term {
    enum term_kind kind;
    int column;
    struct number number;
    const char *text; /* a string or a name; for a call, the name of its result, once it has one */
    struct formula_call *call;
    int count; /* of its items, or of a call's results */
    struct term *first, *last;
    const char *key;   /* within a dict or arguments */
    struct term *next; /* within any of those that have items */
};

struct translation {
    struct arena *arena;
    const struct formula_callees *callees;
    struct error *err;
    struct arena terms; /* apart, since a function keeps its calls for as long as it exists */
    struct formula_call *first, *last;
    int temporary_count;
};

struct term *term_new(struct translation *translation, enum term_kind kind, int column);
/* Returns `parent`, or NULL if either is NULL. */
struct term *term_append(struct term *parent, struct term *item);
/* Whether it is a list or a tuple. */
bool term_is_sequence(const struct term *term);
/* "a number", "a list" and so on, for messages. */
const char *term_kind_name(const struct term *term);

/* As an argument for `param`, which is NULL where it is not known. */
struct value *term_value(struct translation *translation, struct term *term,
                         const struct param *param);

/* `arguments` has those without a key first. */
struct term *term_call(struct translation *translation, const char *name, struct term *arguments,
                       int column);
/* The same with one or two positional arguments; `b` may be NULL. */
struct term *term_call_with(struct translation *translation, const char *name, struct term *a,
                            struct term *b, int column);
/* Folds numbers, and else calls the operator's operation. `b` is NULL for a unary one. */
struct term *term_operate(struct translation *translation, enum formula_operator which,
                          struct term *a, struct term *b, int column);
/* A call that gives the term a further name. */
struct term *term_alias(struct translation *translation, struct term *term);

/* Whether it is a call whose results have no names yet. */
bool term_is_open(const struct term *term);
/* Sets the "out" of such a call from a list with a name for each result. */
bool term_name_results(struct translation *translation, struct term *term, struct value *names);
/* Names them all as intermediate values, and makes the term stand for one. */
struct term *term_pick(struct translation *translation, struct term *term, int result);
const char *translation_temporary(struct translation *translation);
