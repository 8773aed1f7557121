/* The table that declares an operation. Binding, validation, the operation list, the OpenAPI
 * document and the reference page are all derived from it. */
#pragma once

#include "core/graph/storage.h"

/* Each comment gives the C type of the member that receives the argument. */
enum param_kind {
    PARAM_BOOL,         /* bool */
    PARAM_INT,          /* int64_t */
    PARAM_REAL,         /* double */
    PARAM_STRING,       /* const char * */
    PARAM_NAME,         /* const char *, a valid name for an array */
    PARAM_ENUM,         /* int, a position in `choices` */
    PARAM_REAL_OR_ENUM, /* struct real_or_enum */
    PARAM_DTYPE,        /* enum dtype */
    PARAM_DEVICE,       /* struct device *: an index into the pool */
    PARAM_PLACE,        /* struct device *: as PARAM_DEVICE, or "host", which gives NULL */
    PARAM_INTS,         /* struct int_list: an integer or a list of them */
    PARAM_NUMBERS,      /* struct numbers: a number or nested lists, read on the host */
    PARAM_SLICES,       /* struct slice_list */
    PARAM_ARRAY,        /* struct tensor * */
    PARAM_ARRAYS,       /* struct tensor_list */
    PARAM_OBJECT,       /* a struct that `fields` describes */
    PARAM_ANY,          /* const struct value *, which only the engine can read */
};

struct real_or_enum {
    int choice; /* -1 for a number */
    double real;
};

struct int_list {
    int count;
    int64_t items[POOL_MAX_DEVICES];
};

/* What became of a literal's numbers as they were read. */
enum literal_loss {
    LOSS_NONE,
    LOSS_OVERSIZED,  /* all are integers, but no integer dtype holds them, so they are float64 */
    LOSS_OVERFLOWED, /* one is too large for the literal's own float dtype, and is infinite */
};

struct numbers {
    enum dtype dtype;
    struct shape shape;
    const void *bytes;
    enum literal_loss loss;
};

/* The member of a parameter that `varies`. ops/base/variables.h has the means to read one. */
struct variable {
    union { /* by the parameter's kind; it comes first, so it is bound as a plain member is */
        int64_t integer;
        double real;
        struct numbers numbers;
    };
    struct tensor *array; /* if one was given in place of the number */
};

#define SLICE_ELLIPSIS_WORD "..."
#define SLICE_NEW_AXIS_WORD "<new>"

/* An entry for each axis of an array, one for each axis that is added, and an ellipsis. */
enum { MAX_SLICES = 2 * MAX_DIMS + 1 };

struct slice_list {
    int count;
    struct slice {
        enum { SLICE_RANGE, SLICE_POSITION, SLICE_ELLIPSIS, SLICE_NEW_AXIS } kind;
        bool has_start, has_stop;
        int64_t start, stop, step; /* a position is `start` */
        struct tensor *array;      /* if one was given for a position */
    } items[MAX_SLICES];
};

struct tensor_list {
    int count;
    struct tensor **items;
};

/* What a call does to the names in an argument. Pipelined calls are put in order by it. An upload's
 * id and a file's path count as names. */
enum param_access {
    ACCESS_BY_KIND,        /* arrays and names are read, and other kinds name nothing */
    ACCESS_READS,          /* one name, or a list or an object of them */
    ACCESS_WRITES,         /* the same, which the call makes, replaces or removes */
    ACCESS_READS_KEYS,     /* an object whose keys are names */
    ACCESS_STEPS,          /* a list of calls */
    ACCESS_READS_FUNCTION, /* the name of a function */
    ACCESS_WRITES_FUNCTION,
};

/* A null argument is the same as an absent one. */
struct param {
    const char *name; /* NULL ends a list of parameters */
    const char *doc;
    size_t offset;
    enum param_kind kind;
    enum param_access access;
    unsigned kinds;  /* the dtype kinds that an array may have; 0 is all */
    double fallback; /* the default of a bool, number, enum or dtype; other members start zeroed */
    int64_t min;
    const char *const *choices; /* NULL-terminated */
    const struct param *fields;
    /* The array is a bound, so an integer literal beyond that end of the dtype is that end. */
    enum { BOUNDS_NOTHING, BOUNDS_BELOW, BOUNDS_ABOVE } bounds;
    bool required;
    bool negates;    /* this bool is the opposite of an earlier one, whose member it shares */
    bool no_default; /* leaving it out means something other than `fallback`, as `doc` says */
    bool has_min;
    /* The array is an index, a mask or the like: it neither gives its precision to untyped
     * literals nor takes theirs. */
    bool own_dtype;
    /* The number, or each position among slices, decides no shape, so an array may stand for it.
     * That is an operand like any other. Unless for slices, the member is a struct variable. */
    bool varies;
    bool selects;    /* an array among the slices may have any shape, and is never a number */
    bool stays;      /* the array is not brought to the call's device: the operation sees to that */
    bool has_gaps;   /* the list of arrays may hold nulls */
    bool overwrites; /* this bool asks for the result in the first array's memory and name */
    bool adds_results; /* with the first choice of this enum, there is no last result */
};

#define PARAM(type, member, param_kind) PARAM_AS(#member, type, member, param_kind)
#define PARAM_AS(key, type, member, param_kind)                                                    \
    .name = (key), .offset = offsetof(struct type, member), .kind = (param_kind)
/* Another key for the bool `member`, with the opposite meaning. */
#define OPPOSITE(key, type, member)                                                                \
    PARAM_AS(key, type, member, PARAM_BOOL), .negates = true, .no_default = true,                  \
                                             .doc = "The opposite of `" #member "`."
#define OR_INTEGER_ARRAY .varies = true, .own_dtype = true, .kinds = KINDS_INTEGER
#define OR_INDEX_ARRAY .varies = true, .selects = true, .own_dtype = true, .kinds = KINDS_EXACT
#define OR_REAL_ARRAY .varies = true, .own_dtype = true, .kinds = KINDS_INTEGER | KIND_FLOAT
#define AT_LEAST(least) .has_min = true, .min = (least)

#define RESULTS(...)                                                                               \
    .results = (const char *const[])                                                               \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }

/* One step of a program, as its operation sees it. */
struct call {
    const struct op *op;
    struct graph *graph;
    void *args;
    uint64_t given; /* bit i: op->params[i] was given */
    int64_t length; /* the value of `measure`, or -1 in a dry run, which cannot know it */
    struct device_list devices; /* to split it over; the first is the graph's. Often empty */
    int result_count;           /* preset, unless the operation lists its results */
    struct tensor **results;    /* NULL gives null */
    void *context;              /* the engine's, for the operations that it defines */
    struct tensor *memo;        /* passes from `measure` or `prepare` to `infer` */
    enum { PLACED_FREELY, PLACED_ON_DEVICE, PLACED_ON_HOST } placed; /* by the `device` key */
    bool is_alone; /* it is a whole call, rather than a step of a program or function */
    bool in_place; /* the first array is not needed afterwards, so prefer to work in its memory */
};

struct op {
    const char *name; /* NULL ends a family */
    const char *summary;
    const char *example; /* a JSON object of arguments */
    const struct param *params;
    size_t args_bytes;
    const char *const *results; /* their names, NULL-terminated, when there are several */
    const void *variant;        /* tells the members of a family apart */
    /* What becomes of an integer literal that does not fit the dtype of the arrays. */
    enum {
        MISFITS_REFUSED,
        MISFITS_WIDEN,   /* it keeps its own dtype, since the result is no integer anyway */
        MISFITS_COMPARE, /* the same, and beyond 64 bits it is infinite, which compares exactly */
    } misfits;
    bool runs_on_host; /* `device` may be "host" */
    bool needs_out;
    bool keeps_weak; /* of numbers without a dtype, it makes another, as Python's arithmetic does */
    bool splits;     /* it makes use of `devices` */
    bool stacks;     /* small calls that differ only in their one array may run as one */
    bool is_never_step;
    bool lists_results; /* one for each rank, so `out` is a list too */

    /* For what has an effect of its own, such as agreeing with other ranks. It comes first. */
    void (*prepare)(struct call *call);
    /* For a result whose length depends on data: returns that length as a 0-d int64. The engine
     * runs what has been built so far before it calls `infer`. Returns NULL if this call's length
     * is known after all. */
    struct tensor *(*measure)(struct call *call);
    /* Checks the arguments, builds the nodes and sets the results, with no other effect. Failures
     * are recorded in the graph. NULL for an operation on the service's own state. */
    void (*infer)(struct call *call);
    /* For an operation that others take part in. Called after the call has run or failed, and
     * before anything is kept. A program is cut after such a step. */
    void (*conclude)(struct call *call);
};

/* The most that a call of it has. */
int op_result_count(const struct op *op);

/* Whether `given` has the bit of the parameter whose member is at `offset`. */
bool params_given(const struct param *params, uint64_t given, size_t offset);
/* Whether the client gave the argument that `member` of call->args received. */
bool call_has(const struct call *call, const void *member);

/* Records invalid_argument in the call's graph. */
#define call_refuse(call, ...) graph_fail((call)->graph, ERROR_INVALID_ARGUMENT, __VA_ARGS__)
