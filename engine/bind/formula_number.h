/* The operators of formulas, and what Python makes of them when every operand is a number. */
#pragma once

#include "core/base/error.h"

__extension__ typedef __int128 wide_int;

/* In the order in which they promote. */
enum number_kind { NUMBER_BOOL, NUMBER_INT, NUMBER_HUGE, NUMBER_REAL, NUMBER_COMPLEX };

/* A bool or an integer is in `integer`, and the others are in `re` and `im`. A huge number was
 * written as an integer of more than 127 bits, and has been rounded. */
struct number {
    enum number_kind kind;
    wide_int integer;
    double re, im;
};

enum formula_operator {
    OPERATOR_LESS,
    OPERATOR_LESS_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_EQUAL,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_OR,
    OPERATOR_XOR,
    OPERATOR_AND,
    OPERATOR_LEFT_SHIFT,
    OPERATOR_RIGHT_SHIFT,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_MATMUL,
    OPERATOR_DIVIDE,
    OPERATOR_FLOOR_DIVIDE,
    OPERATOR_REMAINDER,
    OPERATOR_NEGATIVE,
    OPERATOR_POSITIVE,
    OPERATOR_INVERT,
    OPERATOR_POW,
};
enum { OPERATOR_COUNT = OPERATOR_POW + 1 };

/* From the loosest to the tightest. */
enum precedence {
    PRECEDENCE_COMPARISON,
    PRECEDENCE_OR,
    PRECEDENCE_XOR,
    PRECEDENCE_AND,
    PRECEDENCE_SHIFT,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_UNARY,
    PRECEDENCE_POWER,
};

extern const struct operator_facts {
    const char *symbol;
    const char *op; /* the operation that it stands for */
    enum precedence precedence;
} formula_operators[OPERATOR_COUNT];

/* The real part, rounded if it is an integer. */
double number_real(const struct number *number);

/* Replaces `a` with the result. `b` is NULL for a unary operator. */
bool number_fold(enum formula_operator which, struct number *a, const struct number *b,
                 struct error *err);
