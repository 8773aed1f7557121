/* A computation, written down before any of it runs. Each node is a value that never changes: an
 * input, a window, an elementwise function, or a primitive. Building one has no other effect, so a
 * graph can be read, compared and rewritten. core/graph/tensor.h has the builders.
 *
 * Errors are sticky. After the first, builders return a placeholder and add nothing, so code can
 * chain them and test `failed` once. Everything lives in the arena. One thread at a time. */
#pragma once

#include "core/base/arena.h"
#include "core/device/fft_set.h"
#include "core/device/sharding.h"
#include "core/graph/window.h"

enum node_kind {
    NODE_SCALAR,      /* one value, repeated over the shape */
    NODE_INDEX,       /* the int64 positions that its window selects */
    NODE_ELEMENTWISE, /* its inputs broadcast; the second of a gather or search is the table */
    NODE_WINDOW,      /* on its input, which is never a window; may read it as another dtype */
    NODE_INPUT,       /* an array that each run supplies */
    NODE_EMPTY,       /* undefined contents, for a primitive to overwrite */
    NODE_PRIMITIVE,   /* stands for its first result */
    NODE_RESULT,      /* another result of the primitive that is its input */
};

struct tensor_type {
    enum dtype dtype;
    struct shape shape;
    struct device *device; /* NULL for main memory */
};

/* A node, seen as the array that it computes. */
struct tensor {
    struct graph *graph;
    enum node_kind kind;
    enum dtype dtype;
    struct shape shape;
    struct device *device; /* NULL for main memory */
    int step;              /* of the program, for errors and `explain` */

    enum expr_op op;                   /* of an elementwise node */
    const struct primitive *primitive; /* of a primitive */
    const struct device_list *devices; /* to share a primitive between, or NULL */
    union scalar value;                /* of a scalar */
    /* Which input, which result, or which of the run's parameters a scalar is; the `ref` of an
     * EXPR_REDUCE; otherwise -1. */
    int index;
    int input_count, result_count;
    struct tensor **inputs;
    const struct tensor_type *more_results; /* of a primitive, after the first */
    /* A packed window, a gather's axes, or a primitive's own. They are compared as bytes, so they
     * have no padding. */
    const void *params;
    size_t params_bytes;

    /* The graph's and its passes'. */
    struct tensor *previous, *next;
    int id, users;
    bool is_output; /* or a window on it is */
    unsigned visit;
    struct tensor *replacement, **replaced_results;
};

/* What is known of an input when a graph is compiled. */
struct graph_input {
    struct buffer *buffer; /* with `bytes`, this run's data; neither in a dry run */
    const void *bytes;
    bool is_pinned;
    bool is_own;          /* an earlier run of the same call has made the buffer */
    bool was_read;        /* building has looked at `bytes` */
    struct buffer *whole; /* of the sharded array that it is a shard of, or NULL */
};

/* A number that a plan does not depend on. */
struct parameter {
    union scalar value;
    enum parameter_source {
        PARAMETER_GIVEN,          /* building may look at it, and so make the graph depend on it */
        PARAMETER_VARIABLE,       /* building may not */
        PARAMETER_PASS,           /* the number of a loop's pass; `value` is that of the first */
        PARAMETER_RANDOM_KEY,     /* of `stream` */
        PARAMETER_RANDOM_COUNTER, /* the start of the next `draws` of `stream` */
    } source;
    struct device *stream;
    uint64_t draws;
};

enum output_use {
    OUTPUT_KEPT,    /* as a buffer, which outlives the run */
    OUTPUT_FETCHED, /* read once by the host */
    OUTPUT_EFFECT,  /* nothing is wanted of it, but it has to run */
};

struct graph_output {
    struct tensor *tensor; /* all of a stored node, in any shape */
    enum output_use use;
    bool is_placed; /* it must end where it is, even if the rest has to stay in main memory */
    /* An input whose memory it ends in, or NULL. No other output may be that input. */
    struct tensor *target;
};

struct warning {
    const char *code, *message; /* string literals */
};

/* A status word that the host looks at after the run. */
struct check {
    /* Fills in the error. Called only when the status is not STATUS_OK. */
    void (*explain)(const struct check *check, int64_t status, struct error *err);
    /* Given instead of the error for STATUS_DOUBTFUL, or for any status without `explain`. */
    const struct warning *warning;
    const char *param;
    int64_t number; /* whatever the explanation needs */
    int step, output;
};

static inline bool check_fails(const struct check *check, int64_t status)
{
    return check->explain && status < STATUS_DOUBTFUL;
}

enum { MAX_WARNINGS = 8 };

/* A reply carries each code once. */
struct warnings {
    int count;
    struct warning items[MAX_WARNINGS];
};

/* What the graphs of one call share. */
struct graph_context {
    struct pool *pool;
    struct error *err;
    int failed_step; /* or -1 */
    bool dry_run;
    bool is_scouting;  /* plans only start to compile their kernels, and so can never run */
    bool repeats;      /* the graph is the body of a loop */
    size_t cap_bytes;  /* the most that the graph may add on a device */
    size_t held_bytes; /* what the call has added already, and its own cap is larger by */
    struct warnings warnings;
    struct fft_set *ffts;
    const struct members *members; /* NULL unless the call runs over a group */
    /* Called now and then during long work, which stops if it fails. A `progress` from 0 to 1 is
     * the share that is done; it is negative while that is not known. */
    bool (*proceed)(const struct graph_context *context, double progress, struct error *err);
};

/* A growing array in an arena. */
#define GRAPH_LIST(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        int count, capacity;                                                                       \
    }

#define GRAPH_LIST_FOR_EACH(item, list) FOR_EACH_OF (item, (list).items, (list).count)

struct graph {
    struct graph_context *context;
    struct arena *arena;
    struct error *err; /* the context's */
    bool failed;
    bool owns_parameters; /* false in the graphs that are derived from it, which may add none */
    bool is_sharded;      /* it has nodes of core/graph/sharded.h */

    /* What new nodes get. */
    struct device *device;
    const struct device_list *devices;
    int step;

    struct tensor *first, *last; /* each after its inputs */
    int node_count;              /* ids count from 0, in that order */
    unsigned visit;              /* marks nodes during a walk */
    GRAPH_LIST(struct graph_input) inputs;
    GRAPH_LIST(struct parameter) parameters;
    GRAPH_LIST(struct graph_output) outputs;
    GRAPH_LIST(struct check) checks;
    GRAPH_LIST(struct fft_request) ffts; /* one for each transform that has been expanded */
    struct tensor placeholder;
};

#define GRAPH_FOR_EACH(node, graph)                                                                \
    for (struct tensor * (node) = (graph)->first; (node); (node) = (node)->next)

/* The graph must not move afterwards. */
void graph_init(struct graph *graph, struct graph_context *context, struct arena *arena);

/* Records an error unless there is one already, and returns false. */
bool graph_fail(struct graph *graph, enum error_code code, const char *param, const char *format,
                ...) __attribute__((format(printf, 4, 5)));
/* Unless `ok`, fails the graph with the error that is in graph->err already. Returns whether the
 * graph is still sound. */
bool graph_require(struct graph *graph, bool ok);

void warnings_add(struct warnings *warnings, struct warning warning);

static inline void graph_warn(struct graph *graph, const char *code, const char *message)
{
    warnings_add(&graph->context->warnings, (struct warning){code, message});
}

static inline void graph_warn_not_split(struct graph *graph)
{
    graph_warn(graph, "not_split", "this call cannot be split, so it ran on the first of devices");
}

/* These return NULL once the graph has failed. */
void *graph_alloc(struct graph *graph, size_t size_bytes);
void *graph_copy_bytes(struct graph *graph, const void *bytes, size_t size_bytes);

/* Appends to a GRAPH_LIST, and gives the item's position, or -1. */
#define GRAPH_APPEND(graph, list, ...)                                                             \
    (((list).count < (list).capacity ||                                                            \
      graph_grow(graph, &(list).items, &(list).capacity, sizeof(__typeof__(*(list).items))))       \
         ? ((list).items[(list).count] = __VA_ARGS__, (list).count++)                              \
         : -1)
bool graph_grow(struct graph *graph, void *items, int *capacity, size_t item_bytes);

/* Appends a copy of the model, with its own copies of the inputs' list, further results and
 * parameters. Returns the placeholder if the graph has failed. */
struct tensor *graph_add(struct graph *graph, const struct tensor *model);

/* The graph's nodes, outputs and tables of inputs and parameters, in a new graph. */
void graph_clone(struct graph *copy, struct graph *graph, struct arena *arena);

/* Finds or makes an FFT plan for the graph's runs, and gives its number among graph->ffts. The
 * caller decides whether NULL is a failure. */
const struct fft_plan *graph_request_fft(struct graph *graph, const struct fft_request *request,
                                         int *number);

/* Visits the nodes in order, each with its inputs already rewritten. `rewrite` returns the node to
 * keep it, or builds another to take its place. For a primitive with several results, it then sets
 * `replaced_results` too. Setting the `replacement` of a node that was kept redirects only its
 * later users. */
void graph_rewrite(struct graph *graph, struct tensor *(*rewrite)(struct tensor *node, void *state),
                   void *state);

/* Sets `is_output`, and `users`: the uses by other nodes and as outputs. */
void graph_count_users(struct graph *graph);

/* Whether its values are computed inside the kernels that use them. */
static inline bool tensor_is_expression(const struct tensor *x)
{
    return x->kind <= NODE_ELEMENTWISE;
}

/* The node that a window is on, and any other node itself. */
static inline struct tensor *tensor_base(struct tensor *x)
{
    return x->kind == NODE_WINDOW ? x->inputs[0] : x;
}

/* What `x` selects from its base, or for an index the positions that it holds. */
static inline struct window tensor_layout(const struct tensor *x)
{
    return x->kind == NODE_WINDOW || x->kind == NODE_INDEX ? window_unpack(x->params)
                                                           : window_of(&x->shape);
}

static inline struct tensor_type tensor_type_of(const struct tensor *x)
{
    return (struct tensor_type){x->dtype, x->shape, x->device};
}

static inline struct tensor_type tensor_result_type(const struct tensor *node, int result)
{
    return result == 0 ? tensor_type_of(node) : node->more_results[result - 1];
}

static inline size_t tensor_bytes(const struct tensor *x)
{
    return shape_bytes(&x->shape, x->dtype);
}

static inline bool tensor_has_table(const struct tensor *x)
{
    return x->kind == NODE_ELEMENTWISE && (x->op == EXPR_GATHER || x->op == EXPR_SEARCH);
}

/* The inputs of an elementwise node that are evaluated along with it. */
static inline int tensor_argument_count(const struct tensor *x)
{
    return x->kind == NODE_ELEMENTWISE ? x->input_count - tensor_has_table(x) : 0;
}

/* The input that a window would have to be made on: `x`, or an identity of it if it is a window. */
struct tensor *graph_unwindowed(struct tensor *x);
