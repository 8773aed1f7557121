#include "server/http/results.h"

#include <string.h>

#include "engine/files/npz_write.h"
#include "engine/files/unpack.h"
#include "server/http/body.h"
#include "server/http/conditions.h"
#include "server/http/reply.h"

static bool send_result(struct exchange *exchange, const struct value *reply, struct error *err)
{
    const struct value *result = value_find(reply, "result");

    exchange->accepted = reply && !result;
    return reply && reply_json(exchange, result ? result : reply, err);
}

bool respond_with_result(struct exchange *exchange, struct error *err)
{
    return send_result(exchange, exchange_call(exchange, err), err);
}

bool respond_to_write(struct exchange *exchange, struct error *err)
{
    struct value *reply = conditions_write(exchange, err);

    if (!exchange->keeps_members || !value_find(reply, "kept"))
        return send_result(exchange, reply, err);
    struct value *result = unpack_describe_kept(&exchange->arena, reply);
    if (exchange->warnings.count > 0)
        value_set(result, "warnings", &exchange->warnings);
    return reply_json(exchange, result, err);
}

static bool prepare_json(void *exchange, struct value *arrays, struct error *err)
{
    return reply_reserve_json(exchange, arrays, err);
}

static bool prepare_parts(void *context, struct value *arrays, struct error *err)
{
    struct exchange *exchange = context;

    return transit_cover(&exchange->unread, &exchange->request.caller, arrays, false, err);
}

static bool prepare_npz(void *exchange, struct value *arrays, struct error *err)
{
    return reply_reserve_npz(exchange, arrays, err);
}

/* Any other `format` is left to the call, which may have an input of that name. */
static bool take_npz_format(struct exchange *exchange)
{
    const char *format = value_word(value_find(exchange->args, "format"));

    return format && strcmp(format, "npz") == 0 && value_take(exchange->args, "format");
}

bool respond_to_call(struct exchange *exchange, struct error *err)
{
    const enum body_form form = body_form(exchange->body);
    const bool wants_npz = take_npz_format(exchange);

    if (wants_npz)
        exchange->request.prepare_reply = prepare_npz;
    else
        exchange->request.prepare_reply = form == FORM_PARTS ? prepare_parts : prepare_json;
    struct value *reply = exchange_call(exchange, err);
    struct value *result = value_find(reply, "result");

    if (!reply)
        return false;
    exchange->accepted = !result;
    if (wants_npz && result && npz_write_cost(result) > 0)
        return reply_set_npz(exchange, result, err) &&
               reply_send_file(exchange, TYPE_NPZ, reply, err);
    if (form == FORM_PARTS)
        return prepare_parts(exchange, reply, err) && reply_parts(exchange, reply, err);
    if ((form == FORM_NPY || form == FORM_FILES) && result && result->kind == VALUE_ARRAY)
        return prepare_parts(exchange, result, err) &&
               reply_set_array(exchange, result, true, err) &&
               reply_send_file(exchange, TYPE_NPY, reply, err);
    return reply_json(exchange, reply, err);
}
