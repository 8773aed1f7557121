#include "server/http/conditions.h"

#include <inttypes.h>
#include <string.h>

#define IF_MATCH MHD_HTTP_HEADER_IF_MATCH
#define IF_NONE_MATCH MHD_HTTP_HEADER_IF_NONE_MATCH
#define IF_VERSION "if_version"

/* Each further one means that another writer has got in between, and the conditions still hold. */
enum { MAX_ATTEMPTS = 1000 };

static bool is_conditional(const struct exchange *exchange)
{
    return exchange_header(exchange, IF_MATCH) || exchange_header(exchange, IF_NONE_MATCH);
}

static bool refuse_dates(const struct exchange *exchange, struct error *err)
{
    return !exchange_header(exchange, MHD_HTTP_HEADER_IF_UNMODIFIED_SINCE) ||
           error_set(err, ERROR_UNSUPPORTED, NULL,
                     "If-Unmodified-Since does not work, because arrays have versions and no "
                     "dates; use If-Match or " IF_VERSION);
}

bool conditions_refuse(const struct exchange *exchange, struct error *err)
{
    if (is_conditional(exchange))
        return error_set(err, ERROR_UNSUPPORTED, NULL,
                         "If-Match and If-None-Match work only on /v1/arrays/NAME; "
                         "a call takes " IF_VERSION " instead");
    return refuse_dates(exchange, err);
}

bool conditions_check_read(struct exchange *exchange, int64_t version, struct error *err)
{
    const char *if_match = exchange_header_list(exchange, IF_MATCH);

    if (!if_match || field_matches_version(if_match, version))
        return true;
    error_record(err, ERROR_CONFLICT, NULL,
                 "the array is at version %" PRId64 ", not %.200s; read it again from the start",
                 version, if_match);
    error_add_detail(err, "version", version);
    return false;
}

static bool fail(struct exchange *exchange, const char *name, const char *field, int64_t version,
                 struct error *err)
{
    if (version == 0)
        error_record(err, ERROR_CONFLICT, NULL, "%s: %.200s does not hold: there is no \"%s\"",
                     name, field, exchange->subject);
    else
        error_record(err, ERROR_CONFLICT, NULL,
                     "%s: %.200s does not hold: \"%s\" exists, at version %" PRId64, name, field,
                     exchange->subject, version);
    error_add_detail(err, "version", version);
    exchange->failure_status = MHD_HTTP_PRECONDITION_FAILED;
    return false;
}

/* `version` is 0 for a name that is absent. */
static bool check_write(struct exchange *exchange, int64_t version, struct error *err)
{
    const char *if_match = exchange_header_list(exchange, IF_MATCH);
    const char *if_none_match = exchange_header_list(exchange, IF_NONE_MATCH);

    if (exchange->arena.exhausted)
        return error_no_memory(err);
    /* A write that fails anyway, as forbidden or not_found, says that instead. */
    if (exchange->request.caller.role < ROLE_WRITE ||
        (version == 0 && strcmp(exchange->op->name, "delete") == 0))
        return true;
    if (if_match && (version == 0 || !field_matches_version(if_match, version)))
        return fail(exchange, IF_MATCH, if_match, version, err);
    return !if_none_match || version == 0 || !field_matches_weakly(if_none_match, version, NULL) ||
           fail(exchange, IF_NONE_MATCH, if_none_match, version, err);
}

static int64_t current_version(const struct exchange *exchange)
{
    return namespace_version(exchange->request.caller.space, exchange->subject);
}

bool conditions_begin_write(struct exchange *exchange, struct error *err)
{
    const char *if_none_match = exchange_header_list(exchange, IF_NONE_MATCH);

    if (!refuse_dates(exchange, err))
        return false;
    if (!is_conditional(exchange))
        return true;
    if (value_find(exchange->args, IF_VERSION))
        return error_invalid(err, IF_VERSION,
                             "give " IF_VERSION " or a condition in a header, not both");
    /* Nonsense would match nothing, and so let the write through. */
    if (if_none_match && !field_is_tag_list(if_none_match))
        return error_invalid(err, NULL,
                             "If-None-Match takes * or entity tags in double quotes, not '%.200s'",
                             if_none_match);
    return check_write(exchange, current_version(exchange), err);
}

/* The conditions are checked against one version, and if_version holds the call to that one. */
struct value *conditions_write(struct exchange *exchange, struct error *err)
{
    struct arena *arena = &exchange->arena;

    if (!is_conditional(exchange))
        return exchange_call(exchange, err);
    struct value *wanted =
        value_set(value_set(exchange->args, IF_VERSION, value_new(arena, VALUE_OBJECT)),
                  exchange->subject, value_int(arena, 0));
    if (arena->exhausted) {
        error_no_memory(err);
        return NULL;
    }
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        wanted->integer = current_version(exchange);
        if (!check_write(exchange, wanted->integer, err))
            return NULL;
        struct value *reply = exchange_call(exchange, err);
        if (reply || err->code != ERROR_CONFLICT || strcmp(err->param, IF_VERSION) != 0)
            return reply;
    }
    return NULL;
}
