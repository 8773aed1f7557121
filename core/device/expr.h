/* A typed elementwise expression over a broadcast shape, as backends receive it. */
#pragma once

#include "core/base/shape.h"

/* The formatter never settles on a layout for these lists. */
// clang-format off
/* Functions whose arguments and result all have one dtype. Each is op_<name> on the GPU. */
#define EXPR_UNARY_FUNCTIONS(X) \
    X(NEGATIVE, negative) X(SIGN, sign) X(SQRT, sqrt) X(EXP, exp) X(EXPM1, expm1) \
    X(LOG, log) X(LOG1P, log1p) X(LOG2, log2) X(LOG10, log10) \
    X(SIN, sin) X(COS, cos) X(TAN, tan) X(ASIN, asin) X(ACOS, acos) X(ATAN, atan) \
    X(SINH, sinh) X(COSH, cosh) X(TANH, tanh) X(ASINH, asinh) X(ACOSH, acosh) X(ATANH, atanh) \
    X(ERF, erf) X(ERFC, erfc) X(LGAMMA, lgamma) \
    X(FLOOR, floor) X(CEIL, ceil) X(TRUNC, trunc) X(ROUND, round) X(CONJ, conj) X(INVERT, invert)
#define EXPR_BINARY_FUNCTIONS(X) \
    X(ADD, add) X(SUBTRACT, subtract) X(MULTIPLY, multiply) X(DIVIDE, divide) \
    X(FLOOR_DIVIDE, floor_divide) X(REMAINDER, remainder) X(POW, pow) \
    X(MAXIMUM, maximum) X(MINIMUM, minimum) X(ATAN2, atan2) X(HYPOT, hypot) \
    X(COPYSIGN, copysign) X(LOGADDEXP, logaddexp) X(NEXTAFTER, nextafter) \
    X(AND, and) X(OR, or) X(XOR, xor) X(SHIFT_LEFT, shift_left) X(SHIFT_RIGHT, shift_right) \
    X(POISSON, poisson)             /* float64: a count, from a seed and a mean: see poisson.h */ \
    X(MULTIPLY_HIGH, multiply_high) /* uint64: the upper half of the product */ \
    X(RANDOM, random)               /* uint64: Philox4x32-10 of a key and a counter */
/* From complex to real; all but the last also take real and integer arguments. */
#define EXPR_PART_FUNCTIONS(X) X(ABS, abs) X(REAL, real) X(IMAG, imag) X(SQUARED_ABS, squared_abs)
#define EXPR_UNARY_TESTS(X) X(ISNAN, isnan) X(ISINF, isinf) X(SIGNBIT, signbit)
#define EXPR_BINARY_TESTS(X) X(EQUAL, equal) X(LESS, less) X(LESS_EQUAL, less_equal)

#define EXPR_FUNCTIONS(X) \
    EXPR_UNARY_FUNCTIONS(X) EXPR_BINARY_FUNCTIONS(X) EXPR_PART_FUNCTIONS(X) \
    EXPR_UNARY_TESTS(X) EXPR_BINARY_TESTS(X) \
    X(COMPLEX, complex) /* from a real and an imaginary part */ \
    X(WHERE, where)
// clang-format on

enum expr_op {
    EXPR_INPUT,   /* the element of input `ref` */
    EXPR_INDEX,   /* the offset that input `ref` would be read at; it has no memory */
    EXPR_SCALAR,  /* scalar `ref` */
    EXPR_GATHER,  /* table `ref` at an int64 position; zero outside the table */
    EXPR_SEARCH,  /* how many entries of the sorted table `ref` are at most the argument */
    EXPR_CAST,    /* as scalar_cast */
    EXPR_BITCAST, /* between int64 and float64 */
    EXPR_PLACE,   /* the root of a scatter: a value and its int64 position */
    /* Unscaled transforms of all of the argument along an axis. Only in a chain: see fft_chain.h.
     */
    EXPR_FFT,
    EXPR_IFFT,
    EXPR_RFFT,
    EXPR_IRFFT,
    EXPR_REDUCE, /* in a row_map_work: its argument, reduced over the element's row */
#define X(upper, lower) EXPR_##upper,
    EXPR_FUNCTIONS(X)
#undef X
};

enum {
    EXPR_MAX_NODES = 64,
    EXPR_MAX_INPUTS = 8,
    EXPR_MAX_SCALARS = 16,
    EXPR_MAX_TABLES = 4,
    EXPR_OUTPUT = EXPR_MAX_INPUTS, /* the output's place among a nest's operands */
};

/* Bytes without padding, because nodes are hashed and compared as memory. */
struct expr_node {
    uint8_t op, dtype, ref, arg_count;
    uint8_t args[3]; /* earlier nodes */
};

/* The last node is the result. */
struct expr {
    struct shape shape;
    int node_count, input_count, scalar_count, table_count;
    struct expr_node nodes[EXPR_MAX_NODES];
    struct expr_input {
        const void *data;
        int64_t strides[MAX_DIMS]; /* in elements, along `shape` */
    } inputs[EXPR_MAX_INPUTS];
    union scalar scalars[EXPR_MAX_SCALARS];
    struct expr_table {
        const void *data;
        int64_t count;
    } tables[EXPR_MAX_TABLES];
};

/* Loops over some axes of an expression, outermost first, with neighbours merged where every
 * operand allows it. There is always at least one loop. */
struct nest {
    int rank;
    int64_t count;
    int64_t dims[MAX_DIMS];
    int64_t strides[MAX_DIMS][EXPR_OUTPUT + 1];
};

enum dtype expr_dtype(const struct expr *expr);
enum dtype expr_result_dtype(enum expr_op op, enum dtype argument);
/* Whether it takes dozens of instructions, as a sine does. */
bool expr_is_long_function(enum expr_op op, enum dtype dtype);
/* NULL for the structural nodes. */
const char *expr_function_name(enum expr_op op);

/* Bit i says that node i goes into `root`. The walk ends at the nodes in `ends`, which count. */
uint64_t expr_needed_nodes(const struct expr_node *nodes, int root, uint64_t ends);

/* `output_strides` runs along the expression's shape, and may be NULL. */
void expr_nest(const struct expr *expr, axis_set axes, const int64_t *output_strides,
               struct nest *nest);
