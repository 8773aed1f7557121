#include "engine/functions/signatures.h"

#include <string.h>

#include "engine/bind/bind.h"
#include "engine/names/store.h"

enum form_kind {
    FORM_ABSENT,   /* left to its default */
    FORM_NUMBER,   /* one without a dtype */
    FORM_SENT,     /* an array that is still in the request */
    FORM_RESIDENT, /* one that has a buffer */
};

/* Files hold these as they are, so there is no padding, and what is unused is zero. */
struct input_form {
    int64_t kind, dtype, ndim, dims[MAX_DIMS];
    /* Of a scalar in the request. No plan depends on it, but a made-up one could be refused. */
    char element[sizeof(union scalar)];
};

struct signatures {
    pthread_mutex_t mutex;
    int input_count;
    int64_t added_count; /* signature n is in slot n % SIGNATURES_KEPT */
    bool has_changed;
    uint64_t hashes[SIGNATURES_KEPT];
    int devices[SIGNATURES_KEPT];
    struct input_form inputs[]; /* of each slot in turn */
};

static size_t forms_bytes(int count)
{
    return (size_t)count * sizeof(struct input_form);
}

static struct input_form *inputs_at(struct signatures *signatures, int64_t slot)
{
    return signatures->inputs + slot * signatures->input_count;
}

struct signatures *signatures_create(struct arena *arena, int input_count)
{
    struct signatures *signatures =
        arena_alloc(arena, sizeof *signatures + SIGNATURES_KEPT * forms_bytes(input_count));

    if (signatures)
        *signatures = (struct signatures){PTHREAD_MUTEX_INITIALIZER, input_count};
    return signatures;
}

static void set_form(struct input_form *form, enum form_kind kind, enum dtype dtype,
                     const struct shape *shape)
{
    *form = (struct input_form){kind, dtype, shape->ndim};
    memcpy(form->dims, shape->dims, (size_t)shape->ndim * sizeof *form->dims);
}

static bool describe_named(struct input_form *form, struct store *store, const char *name)
{
    store_lock(store);
    const struct stored *stored = store_find(store, name);
    if (stored)
        set_form(form, FORM_RESIDENT, stored->array.dtype, &stored->array.shape);
    store_unlock(store);
    return stored != NULL;
}

static bool describe_operand(struct input_form *form, struct store *store,
                             const struct operand *operand)
{
    const struct value_array *data = &operand->data;

    if (operand->name)
        return describe_named(form, store, operand->name);
    if (!data->bytes) {
        set_form(form, FORM_RESIDENT, data->dtype, &data->shape);
        return true;
    }
    set_form(form, operand->untyped && data->shape.ndim == 0 ? FORM_NUMBER : FORM_SENT, data->dtype,
             &data->shape);
    if (data->shape.ndim == 0)
        memcpy(form->element, data->bytes, dtype_size(data->dtype));
    return true;
}

struct input_form *signatures_describe(const struct request *request,
                                       const struct function *function)
{
    struct input_form *inputs = arena_alloc(request->arena, forms_bytes(function->input_count));
    struct error ignored; /* the call will meet it again */

    for (int i = 0; inputs && i < function->input_count; i++) {
        const struct param *param = &function->op.params[i];
        const struct value *value = value_find(request->args, param->name);
        struct binder binder = {request->arena, .err = &ignored};
        struct tensor *unused;

        if (value && value->kind != VALUE_NULL &&
            !(bind_value(&binder, param, value, &unused) &&
              describe_operand(&inputs[i], request->caller.space->store, binder.operands)))
            return NULL;
    }
    return inputs;
}

bool signatures_add(struct signatures *signatures, const struct input_form *inputs, int device)
{
    uint64_t hash = hash_bytes(HASH_SEED, &device, sizeof device);
    bool is_new = true;

    for (int i = 0; i < signatures->input_count; i++)
        hash = hash_bytes(hash, &inputs[i],
                          offsetof(struct input_form, dims) +
                              (size_t)inputs[i].ndim * sizeof(int64_t));
    pthread_mutex_lock(&signatures->mutex);
    for (int i = 0; i < MIN(signatures->added_count, SIGNATURES_KEPT); i++)
        is_new &= signatures->hashes[i] != hash;
    if (is_new) {
        const int64_t slot = signatures->added_count++ % SIGNATURES_KEPT;

        signatures->hashes[slot] = hash;
        signatures->devices[slot] = device;
        signatures->has_changed = true;
        memcpy(inputs_at(signatures, slot), inputs, forms_bytes(signatures->input_count));
    }
    pthread_mutex_unlock(&signatures->mutex);
    return is_new;
}

static struct value *recall_number(struct arena *arena, enum dtype dtype, const void *element)
{
    const union scalar scalar = scalar_load(dtype, element);

    if (dtype == DTYPE_BOOL)
        return value_bool(arena, scalar.i);
    if (!dtype_is(dtype, KINDS_INTEGER))
        return value_real(arena, scalar.re);
    struct value *value = value_int(arena, scalar.i);
    if (value && dtype == DTYPE_UINT64 && scalar.u > INT64_MAX)
        value->kind = VALUE_UINT;
    return value;
}

/* A dry run reads no array but a scalar, so one element will do for any that is sent. */
static struct value *recall_input(struct arena *arena, const struct input_form *form)
{
    struct value_array array = {(enum dtype)form->dtype, {(int)form->ndim}};

    memcpy(array.shape.dims, form->dims, sizeof form->dims);
    if (form->kind == FORM_ABSENT)
        return NULL;
    if (form->kind == FORM_NUMBER)
        return recall_number(arena, array.dtype, form->element);
    if (form->kind == FORM_SENT) {
        array.bytes = arena_string(arena, form->element, sizeof form->element);
        return value_array(arena, &array);
    }
    struct value *described = value_new(arena, VALUE_OBJECT);
    value_set(described, "dtype", value_string(arena, dtype_name(array.dtype)));
    value_set(described, "shape", value_shape(arena, &array.shape));
    return described;
}

struct value *signatures_recall(struct signatures *signatures, struct arena *arena,
                                const struct function *function, int age)
{
    struct value *args = NULL;

    pthread_mutex_lock(&signatures->mutex);
    if (age < MIN(signatures->added_count, SIGNATURES_KEPT)) {
        const int64_t slot = (signatures->added_count - 1 - age) % SIGNATURES_KEPT;

        args = value_new(arena, VALUE_OBJECT);
        value_set(args, "function", value_string(arena, function->op.name));
        value_set(args, "device", value_int(arena, signatures->devices[slot]));
        for (int i = 0; i < function->input_count; i++)
            value_set(args, function->op.params[i].name,
                      recall_input(arena, &inputs_at(signatures, slot)[i]));
    }
    pthread_mutex_unlock(&signatures->mutex);
    return arena->exhausted ? NULL : args;
}

/* A list of {"device", "inputs"}, oldest first. The inputs are the bytes of their forms. */
struct value *signatures_pack_if_changed(struct signatures *signatures, struct arena *arena)
{
    const size_t size_bytes = forms_bytes(signatures->input_count);

    pthread_mutex_lock(&signatures->mutex);
    struct value *list = signatures->has_changed ? value_new(arena, VALUE_LIST) : NULL;
    for (int64_t n = MAX(signatures->added_count - SIGNATURES_KEPT, 0);
         list && n < signatures->added_count; n++) {
        const int64_t slot = n % SIGNATURES_KEPT;
        const char *bytes = arena_string(arena, (char *)inputs_at(signatures, slot), size_bytes);
        struct value *item = value_append(list, value_new(arena, VALUE_OBJECT));

        value_set(item, "device", value_int(arena, signatures->devices[slot]));
        value_set(item, "inputs",
                  value_array(arena, &(struct value_array){
                                         DTYPE_UINT8, {1, {(int64_t)size_bytes}}, .bytes = bytes}));
    }
    signatures->has_changed = false;
    pthread_mutex_unlock(&signatures->mutex);
    return arena->exhausted ? NULL : list;
}

static bool is_valid(const struct input_form *form)
{
    bool ok = (uint64_t)form->kind <= FORM_RESIDENT && (uint64_t)form->dtype < DTYPE_COUNT &&
              (uint64_t)form->ndim <= MAX_DIMS;

    for (int i = 0; i < MAX_DIMS; i++)
        ok &= form->dims[i] >= 0;
    return ok;
}

static void unpack_one(struct signatures *signatures, const struct value *item)
{
    const struct value *device = value_find(item, "device"), *bytes = value_find(item, "inputs");
    const size_t size_bytes = forms_bytes(signatures->input_count);
    struct input_form inputs[FUNCTION_MAX_INPUTS];

    if (!device || device->kind != VALUE_INT || !bytes || bytes->kind != VALUE_ARRAY ||
        shape_bytes(&bytes->array->shape, bytes->array->dtype) != size_bytes)
        return;
    memcpy(inputs, bytes->array->bytes, size_bytes);
    for (int i = 0; i < signatures->input_count; i++)
        if (!is_valid(&inputs[i]))
            return;
    signatures_add(signatures, inputs, (int)device->integer);
}

void signatures_unpack(struct signatures *signatures, const struct value *packed)
{
    if (packed->kind == VALUE_LIST)
        VALUE_FOR_EACH (item, packed)
            unpack_one(signatures, item);
    signatures->has_changed = false;
}
