/* Checks a call's arguments against parameter tables, and fills the structs that they describe. */
#pragma once

#include "engine/bind/value.h"
#include "ops/base/op.h"

/* An array argument. It becomes a tensor later, when names can be looked up. */
struct operand {
    struct operand *next;
    const struct param *param;
    struct tensor **tensor; /* where the operation expects it */
    const char *name;       /* NULL for data that came with the call */
    struct symbol *symbol;  /* the program's, for the name or for a value that it holds */
    struct value_array data;
    enum literal_loss loss;
    bool untyped;
    bool is_weak;    /* its name is that of a number without a dtype */
    bool lacks_data; /* only a dtype and a shape were given, as a dry run allows */
};

struct binder {
    struct arena *arena;
    struct pool *pool;
    struct error *err;
    struct operand *operands, *last_operand;
};

struct binding {
    const struct param *params; /* may be NULL */
    void *args;                 /* zeroed */
    uint64_t given;
};

/* Each key of `object` must belong to one of the bindings. `owner` is for messages. */
bool bind_object(struct binder *binder, const struct value *object, const char *owner,
                 struct binding *bindings, int binding_count);

/* One value, into `member`, whose type the parameter's kind gives. */
bool bind_value(struct binder *binder, const struct param *param, const struct value *value,
                void *member);
