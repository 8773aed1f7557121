/* A primitive is a kind of node that is more than an elementwise function: a reduction, an FFT, a
 * factorization. Its table says what memory it works on, how it splits, and how it runs. */
#pragma once

#include "core/graph/graph.h"

/* How a primitive takes an input. The passes see that it gets that. */
enum form {
    FORM_DENSE,       /* stored, row-major and aligned to 16 bytes */
    FORM_FUSED,       /* any expression, which its kernel evaluates; for at most one input */
    FORM_STRIDED,     /* stored, with any strides that `accepts` allows */
    FORM_OVERWRITTEN, /* the first contents of a result. Its own memory serves if it is dead */
};

enum { PRIMITIVE_MAX_OPERANDS = 6, PRIMITIVE_MAX_SPLITS = MAX_DIMS + 2, PIECE_MAX_CARRIES = 3 };

/* An axis along which the work can be cut. Any other axis is needed whole. This one rule gives
 * tiling, sharing between devices, and the stacking of calls. */
struct split {
    int64_t length;
    bool is_joined; /* the pieces go through `join` in order; otherwise they are independent */
    /* Which axis of each operand it is, or -1. An input may be longer than `length`, and then its
     * pieces overlap by the difference. */
    signed char inputs[PRIMITIVE_MAX_OPERANDS], results[PRIMITIVE_MAX_OPERANDS];
};

/* One of the pieces that are joined. Their results are equal on the axes that they lack. */
struct piece {
    struct graph *graph;
    const struct tensor *whole; /* the node; its inputs are not to be looked at */
    const struct split *splits;
    int split_count;
    const int64_t *starts; /* along each split */
    bool is_first, is_last;
    /* It is joined as a first piece though it may be a later one, for `merge` to follow. */
    bool is_apart;
    struct tensor *inputs[PRIMITIVE_MAX_OPERANDS];
    struct tensor_type types[PRIMITIVE_MAX_OPERANDS]; /* of its results */
    /* What the piece before left, or NULL in the first; `join` replaces them. A result may stay
     * NULL until the last piece. A carry has the same type in every piece. */
    struct tensor *results[PRIMITIVE_MAX_OPERANDS], *carries[PIECE_MAX_CARRIES];
};

/* Whether it must leave out what the primitive adds to, since another piece takes that in. */
static inline bool piece_starts_afresh(const struct piece *piece)
{
    for (int i = 0; piece->is_apart && i < piece->split_count; i++)
        if (piece->splits[i].is_joined && piece->starts[i] > 0)
            return true;
    return false;
}

/* One task, as its primitive sees it when it is prepared or run: see struct launch. */
struct invocation {
    struct launch launch;
    const struct backend *backend;
    const struct device *device;
    const void *params;
    const struct expr *expr; /* of the fused input */
    const struct view *inputs,
        *results; /* a fused or overwritten input has only NULL for its data */
    int input_count, result_count;
    bool is_capped;                      /* the call has max_device_memory, or runs in tiles */
    const struct fft_plan *const *ffts;  /* the run's, by the numbers that graph_request_fft gave */
    const struct run_services *services; /* NULL while preparing */
};

/* Calls the backend's kernel of that kind, with the struct that core/device/work.h lists for it. */
bool invoke(struct invocation *invocation, enum kernel_kind kind, const void *work,
            struct error *err);

/* An exchange's parameters are a list of these. Its inputs are what is sent, and its results a
 * token and then what is received, each in the order of the list. */
struct member_transfer {
    int32_t from, to;
};

/* What the engine does for blocking primitives. */
struct run_services {
    bool (*run_tiles)(const struct invocation *invocation, struct error *err);
    bool (*exchange)(const struct invocation *invocation, struct error *err);
    void *call_context; /* struct call's */
};

struct partition;
struct spread;

struct primitive {
    const char *name;
    enum form forms[PRIMITIVE_MAX_OPERANDS];    /* of its inputs; any further ones are dense */
    int overwritten_by[PRIMITIVE_MAX_OPERANDS]; /* for each FORM_OVERWRITTEN input, the result */
    bool (*accepts)(const struct tensor *node, int input,
                    const struct window *window); /* optional */

    /* It has one of these two. `expand` builds the same results from other primitives, once it is
     * known that the node runs in core. */
    bool (*launch)(struct invocation *invocation, struct error *err);
    void (*expand)(const struct tensor *node, struct tensor **results);
    /* `launch` does the work before it returns, with earlier tasks finished and no lease held. */
    bool is_blocking;
    /* Its kernel reads its inputs, or writes its results, in one pass and with many threads. So a
     * small one is quicker left in pinned main memory than copied. */
    bool may_read_host, may_write_to_host;
    bool has_effect; /* others take part, so it is never merged, moved or split */

    /* The rest is optional. */
    double (*flops)(const struct tensor *node); /* where its time is not that of its bytes */
    /* Lists its splits and returns how many. Parameters count axes from the end, and do not depend
     * on the lengths of the splits, so a piece is the same node on smaller inputs. */
    int (*splits)(const struct tensor *node, struct split *splits);
    void (*join)(struct piece *piece);
    /* Lets pieces that are joined be computed side by side. It takes the carries and results of a
     * later piece into an earlier one, both of which were joined apart. If the results run along
     * the split, each piece is then joined again, with the carries of all before it. */
    void (*merge)(struct piece *piece, const struct piece *later);
    bool always_joins; /* even a piece of an independent split has to know where it starts */
    /* As `expand`, into nodes that split better, if a piece of `most_bytes` calls for that. Returns
     * whether it did. */
    bool (*divide)(const struct tensor *node, size_t most_bytes, struct tensor **results);
    const struct tiled_work *blocked; /* for when its least piece is too large: see tiling.h */
    bool blocked_in_place;            /* that overwrites the first input with the first result */
    bool shares_devices;              /* a call's `devices` take its pieces or blocks in turn */
    /* Its own way to work on inputs that are cut between members, where no split does well. Returns
     * whether it applies: see core/graph/sharding/spread.h. */
    bool (*distribute)(struct partition *partition, const struct tensor *node,
                       struct spread *results);
    bool is_on_tiny_matrices; /* so one that is sharded is put together without a warning */
};

static inline enum form primitive_form(const struct primitive *primitive, int input)
{
    return input < PRIMITIVE_MAX_OPERANDS ? primitive->forms[input] : FORM_DENSE;
}

/* What a node of a primitive is made from. */
struct application {
    const struct primitive *primitive;
    const void *params;
    size_t params_bytes;
    struct tensor *const *inputs;
    int input_count;
    const struct tensor_type *results;
    int result_count;
};

#define WITH_PARAMS(object) .params = &(object), .params_bytes = sizeof(object)
#define WITH_INPUTS(...)                                                                           \
    .inputs = (struct tensor *const[]){__VA_ARGS__},                                               \
    .input_count = sizeof((struct tensor *const[]){__VA_ARGS__}) / sizeof(struct tensor *)
#define WITH_RESULT(type) .results = &(type), .result_count = 1

/* Adds the node, which is also its first result. */
struct tensor *primitive_apply(struct graph *graph, const struct application *application);
struct tensor *primitive_result(struct tensor *node, int result);
/* The same node in another graph, on other inputs and with results of these types. */
struct tensor *primitive_reapply(struct graph *graph, const struct tensor *node,
                                 struct tensor *const *inputs, const struct tensor_type *results);

/* A split that no operand has yet. */
struct split split_new(int64_t length, bool is_joined);
/* The splits of a primitive that treats each item of a batch alone. An item is the last so many
 * axes of each operand, and the axes before them broadcast to those of the first result. */
int splits_of_batch(const struct tensor *node, const int *input_ndims, const int *result_ndims,
                    struct split *splits);
