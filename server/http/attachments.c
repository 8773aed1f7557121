#include "server/http/attachments.h"

#include <stdio.h>
#include <string.h>

#include "engine/files/unpack.h"
#include "engine/program/program_ops.h"
#include "server/http/upload.h"
#include "server/wire/foreign.h"
#include "server/wire/json_read.h"
#include "server/wire/json_write.h"
#include "server/wire/query.h"

/* The most that an option such as `axes` or `devices` lists. */
enum { MAX_OPTION_ELEMENTS = 64 };

struct attachment {
    struct bundle bundle;
    struct attachment *next;
};

static bool read_content(const void *content, size_t offset, char *to, size_t size_bytes,
                         struct error *err)
{
    (void)err;
    memcpy(to, ((const struct text *)content)->bytes + offset, size_bytes);
    return true;
}

static bool is_bundle(const struct form_field *field)
{
    return unpack_has_magic(field->content.bytes, field->content.length);
}

static bool is_binary(const struct form_field *field)
{
    return is_bundle(field) || npy_has_magic(field->content.bytes, field->content.length);
}

/* A browser sends a file input that has been left empty. */
static bool has_file(const struct form_field *field)
{
    return is_binary(field) || (field->is_file && field->content.length > 0);
}

static bool blame(const struct form_field *field, struct error *err)
{
    if (field->name) {
        error_prefix(err, "field \"%.64s\": ", field->name);
        if (!*err->param)
            snprintf(err->param, sizeof err->param, "%s", field->name);
    }
    return false;
}

/* A file is JSON. Any other text is read as it would be in the query, which may be JSON too. */
static bool add_text(struct exchange *exchange, const char *key, const struct form_field *field,
                     struct error *err)
{
    enum { MOST_PARSED_WEIGHT = 100 };
    const struct text *text = &field->content;
    const int depth = (int)exchange->service->limits.json_depth;

    if (field->is_file && text->length == 0)
        return true;
    if (!service_check_json_size(exchange->service, text->length, err))
        return blame(field, err);
    if (field->is_file || strlen(text->bytes) < text->length) {
        if (value_set(exchange->args, key,
                      json_read(&exchange->arena, text->bytes, text->length, depth,
                                &exchange->charge, err)))
            return true;
        if (err->code == ERROR_INVALID_FORMAT)
            foreign_explain(text->bytes, text->length, err);
        return blame(field, err);
    }
    if (!charge_add(&exchange->charge, MOST_PARSED_WEIGHT * text->length, err))
        return blame(field, err);
    query_add(&exchange->arena, exchange->args, exchange->op, key, text->bytes);
    return !exchange->arena.exhausted || error_no_memory(err);
}

static bool open_bundle(struct exchange *exchange, const struct form_field *field,
                        struct bundle *bundle, struct error *err)
{
    /* A member's records take this much, and a call makes as much again of it. */
    enum { MEMBER_BYTES = 1024 };

    *bundle = (struct bundle){exchange->service->engine,
                              &exchange->request,
                              {field->content.length, read_content, &field->content}};
    if (!unpack_list(bundle, err) ||
        !charge_add(&exchange->charge, (size_t)bundle->count * MEMBER_BYTES, err))
        return blame(field, err);
    unpack_warn(bundle, &exchange->warnings);
    return true;
}

static bool write_piece(void *upload, char *bytes, size_t size_bytes, struct error *err)
{
    return upload_write(upload, bytes, size_bytes, err);
}

/* One upload serves all the members, so that the large ones go to one device. */
static bool load(struct upload *upload, const struct bundle *bundle, const struct member *member,
                 struct error *err)
{
    upload->parts = (struct parts){1, &member->value->array};
    upload->index = 0;
    return unpack_member(bundle, member, (struct transfer_handler){write_piece, upload}, err);
}

/* numpy.savez calls its positional arguments arr_0, arr_1 and so on. */
static const char *key_of(const struct op *callee, const char *name)
{
    int position = 0;

    for (const struct param *param = callee->params; param->name; param++)
        if (strcmp(param->name, name) == 0)
            return name;
    for (const struct param *param = callee->params; param->name; param++) {
        char positional[16];

        snprintf(positional, sizeof positional, "arr_%d", position);
        if (param->kind == PARAM_ARRAY && strcmp(name, positional) == 0)
            return param->name;
        position += param->kind == PARAM_ARRAY;
    }
    return name;
}

static bool is_option(const struct exchange *exchange, const char *key, const struct value *value)
{
    const enum param_kind kind = query_kind_of(exchange->op, key);

    return kind != PARAM_ARRAY && kind != PARAM_NUMBERS &&
           shape_count(&value->array->shape) <= MAX_OPTION_ELEMENTS && value->array->shape.ndim < 2;
}

/* numpy.savez makes an array even of `axis=0`. This gives what JSON would have had. */
static struct value *plain_data(struct arena *arena, const struct value *array, struct error *err)
{
    struct text text = {0};
    struct value *literal = json_write(&text, array, err)
                                ? json_read(arena, text.bytes, text.length, MAX_DIMS, NULL, err)
                                : NULL;

    text_clear(&text);
    return value_take(literal, "data");
}

/* Options are read at once, since `device` and `dry_run` say where the other members go. */
static bool add_members(struct upload *upload, const struct op *callee,
                        const struct form_field *field, struct bundle *bundle, struct error *err)
{
    struct exchange *exchange = upload->exchange;

    for (struct member *at = bundle->members; at < bundle->members + bundle->count; at++) {
        const char *key = is_bundle(field) ? key_of(callee, at->name) : field->name;

        if (!is_option(exchange, key, at->value))
            value_set(exchange->args, key, at->value);
        else if (!load(upload, bundle, at, err) ||
                 !value_set(exchange->args, key, plain_data(&exchange->arena, at->value, err)))
            return false;
    }
    return true;
}

static bool load_rest(struct upload *upload, const struct bundle *bundle, struct error *err)
{
    for (const struct member *at = bundle->members; at < bundle->members + bundle->count; at++)
        if (!at->value->array->bytes && !load(upload, bundle, at, err))
            return false;
    return true;
}

bool attachments_pass(struct exchange *exchange, const struct op *callee,
                      const struct form_field *fields, struct error *err)
{
    struct upload upload = {exchange};
    struct attachment *all = NULL;

    for (const struct form_field *field = fields; field; field = field->next) {
        if (!is_binary(field)) {
            if (!add_text(exchange, field->name, field, err))
                return false;
            continue;
        }
        struct attachment *one = arena_alloc(&exchange->arena, sizeof *one);
        if (!one)
            return error_no_memory(err);
        one->next = all;
        all = one;
        if (!open_bundle(exchange, field, &one->bundle, err) ||
            !add_members(&upload, callee, field, &one->bundle, err))
            return false;
    }
    for (; all; all = all->next)
        if (!load_rest(&upload, &all->bundle, err))
            return false;
    return true;
}

static bool put_members(struct exchange *exchange, const struct bundle *bundle, struct error *err)
{
    struct value *args = exchange->args;

    if (exchange_header(exchange, MHD_HTTP_HEADER_IF_MATCH) ||
        exchange_header(exchange, MHD_HTTP_HEADER_IF_NONE_MATCH))
        return error_set(err, ERROR_UNSUPPORTED, NULL,
                         "If-Match and If-None-Match are about one array, and this file is kept "
                         "under a name for each member; give if_version instead");
    struct value *steps =
        unpack_keeping_steps(bundle, exchange->subject, value_find(args, "device"), err);
    if (!steps || !load_rest(&(struct upload){exchange}, bundle, err))
        return false;
    value_take(args, "out");
    value_take(args, "device");
    value_set(args, "steps", steps);
    exchange->request.op = op_run.name;
    exchange->keeps_members = true;
    return true;
}

bool attachments_put(struct exchange *exchange, const struct form_field *fields, struct error *err)
{
    const struct form_field *file = NULL;
    struct bundle bundle;
    int file_count = 0;

    for (const struct form_field *field = fields; field; field = field->next)
        if (has_file(field)) {
            file = field;
            file_count++;
        } else if (!add_text(exchange, field->name, field, err)) {
            return false;
        }
    if (file_count != 1)
        return error_invalid(err, NULL,
                             "a PUT takes a form with one file, as in curl -F x=@x.npy, but this "
                             "has %d; put several arrays in a .npz file",
                             file_count);
    if (!is_binary(file))
        return add_text(exchange, "x", file, err);
    if (!open_bundle(exchange, file, &bundle, err))
        return false;
    if (is_bundle(file))
        return put_members(exchange, &bundle, err);
    value_set(exchange->args, "x", bundle.members->value);
    return load_rest(&(struct upload){exchange}, &bundle, err);
}
