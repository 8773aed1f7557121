#include "server/zmq/message.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/program/function_table.h"
#include "engine/program/program_ops.h"
#include "server/service/report.h"
#include "server/wire/json_read.h"
#include "server/wire/json_write.h"
#include "server/wire/parts.h"

#define QUICK_HEADER_BYTES (64 * KIB)
enum { MAX_ENVELOPE_FRAMES = 8, MAX_HOP_BYTES = 5 };

static size_t frame_size(const struct message *message, int index)
{
    return index < message->request.count ? zmq_msg_size(&message->request.items[index]) : 0;
}

/* After the identity, a DEALER sends the call at once. REQ sends an empty delimiter first, which
 * request numbers and the identities of proxies may precede; they are shorter than any call. */
static int count_envelope(const struct message *message)
{
    for (int i = 1; i < MIN(message->request.count - 1, MAX_ENVELOPE_FRAMES); i++) {
        if (frame_size(message, i) == 0)
            return i + 1;
        if (frame_size(message, i) > MAX_HOP_BYTES)
            break;
    }
    return 1;
}

static bool check_frames(const struct message *message, bool truncated, struct error *err)
{
    const struct service_limits *limits = &message->service->limits;

    if (truncated || message->request.count - message->envelope_count - 1 > limits->parts)
        return error_set(err, ERROR_TOO_LARGE, NULL,
                         "the message has more than the %" PRId64 " parts that --max-parts allows",
                         limits->parts);
    for (int i = 0; i < message->request.count; i++)
        if (frame_size(message, i) > (size_t)limits->frame_bytes)
            return error_set(err, ERROR_TOO_LARGE, NULL,
                             "a frame has %zu bytes, and --max-frame-size allows %" PRId64
                             "; send the array with upload_write",
                             frame_size(message, i), limits->frame_bytes);
    return true;
}

struct message *message_receive(struct service *service, void *socket)
{
    const int max_frames = (int)service->limits.parts + MAX_ENVELOPE_FRAMES + 1;
    struct frames request = {0};
    bool truncated;
    struct message *message = frames_receive(&request, socket, max_frames, &truncated)
                                  ? calloc(1, sizeof *message)
                                  : NULL;

    if (!message) {
        frames_clear(&request);
        return NULL;
    }
    message->service = service;
    message->request_id = service_next_request_id(service);
    message->identity.traffic = &service->auth.anonymous;
    message->pending.request.id = message->request_id.text;
    message->charge = (struct charge){.pool = service->pool, .caller = &message->identity.caller};
    message->request = request;
    message->envelope_count = count_envelope(message);
    for (int i = 0; i < request.count; i++)
        message->size_bytes += frame_size(message, i);
    service->metrics.received_bytes[TRANSPORT_ZMQ] += (int64_t)message->size_bytes;
    if (!check_frames(message, truncated, &message->err))
        message_refuse(message);
    return message;
}

static void release_call(struct message *message)
{
    arena_clear(&message->arena);
    charge_clear(&message->charge);
    frames_truncate(&message->request, message->envelope_count);
}

void message_destroy(struct message *message)
{
    release_call(message);
    frames_clear(&message->request);
    frames_clear(&message->reply);
    transit_clear(&message->unread);
    free(message);
}

bool message_charge(struct message *message, struct error *err)
{
    return charge_add(&message->charge, message->size_bytes, err);
}

void message_refuse(struct message *message)
{
    message->failed = true;
    frames_truncate(&message->request, message->envelope_count + 1);
}

bool message_is_slow_to_decode(const struct message *message)
{
    return frame_size(message, message->envelope_count) > QUICK_HEADER_BYTES;
}

static bool read_header(struct message *message, struct error *err)
{
    const size_t length = frame_size(message, message->envelope_count);
    const char *text = length ? zmq_msg_data(&message->request.items[message->envelope_count]) : "";

    if (!service_check_json_size(message->service, length, err))
        return false;
    message->args = json_read(&message->arena, text, length,
                              (int)message->service->limits.json_depth, &message->charge, err);
    message->id = value_take(message->args, "id");
    return message->args &&
           (message->args->kind == VALUE_OBJECT ||
            error_invalid(err, NULL,
                          "the first frame is a JSON object such as {\"op\":\"fft\"}, not %s",
                          value_kind_name(message->args)));
}

static bool authenticate(struct message *message, struct error *err)
{
    const char *token = value_word(value_take(message->args, "token"));

    return auth_identify(&message->service->auth, token,
                         "send it as the string \"token\" in the JSON frame", &message->identity,
                         err);
}

static bool read_chain(struct message *message, struct error *err)
{
    const struct value *chain = value_unwrap(value_take(message->args, "chain"));
    zmq_msg_t *identity = &message->request.items[0];

    if (!chain || chain->kind == VALUE_NULL)
        return true;
    if (chain->kind != VALUE_STRING || strlen(chain->string) > CHAIN_MAX_BYTES)
        return error_invalid(err, "chain", "chain takes a string of up to %d bytes",
                             CHAIN_MAX_BYTES);
    snprintf(message->chain, sizeof message->chain, "%d/%" PRIx64 "/%s",
             message->identity.traffic->index,
             hash_bytes(HASH_SEED, zmq_msg_data(identity), zmq_msg_size(identity)), chain->string);
    return true;
}

static bool attach_parts(struct message *message, struct error *err)
{
    const int first = message->envelope_count + 1;
    struct parts parts;

    if (!parts_resolve(&message->arena, message->args, (int)message->service->limits.parts, &parts,
                       err))
        return false;
    if (parts.count != message->request.count - first)
        return error_set(err, ERROR_INVALID_FORMAT, NULL,
                         "the JSON refers to %d parts, but %d frames follow it; send one for each",
                         parts.count, message->request.count - first);
    for (int i = 0; i < parts.count; i++) {
        struct value_array *array = parts.items[i];

        if (frame_size(message, first + i) != parts_size(&parts, i))
            return error_set(err, ERROR_INVALID_FORMAT, NULL,
                             "part %d has %zu bytes, but %s of shape %s takes %zu", i,
                             frame_size(message, first + i), dtype_name(array->dtype),
                             shape_format(&array->shape).text, parts_size(&parts, i));
        array->bytes = zmq_msg_data(&message->request.items[first + i]);
    }
    return true;
}

static bool is_abandoned(void *context)
{
    const struct message *message = context;

    return message->sender->gone || message->service->phase >= PHASE_CANCELLING;
}

/* A frame borrows main memory as it is, so nothing large remains to be allocated after this. */
static bool bring_to_host(void *context, struct value *arrays, struct error *err)
{
    struct message *message = context;

    if (!transit_cover(&message->unread, &message->identity.caller, arrays, true, err))
        return false;
    VALUE_FOR_EACH (item, arrays) {
        if (item->kind != VALUE_ARRAY || !item->array->buffer)
            continue;
        item->array->buffer = buffer_to_host(item->array->buffer, err);
        if (!item->array->buffer)
            return false;
        if (!arena_defer(&message->arena, buffer_release, item->array->buffer))
            return error_no_memory(err);
    }
    return true;
}

/* One socket may carry the calls of several namespaces, whose names are unrelated. */
static void qualify(struct message *message, struct access *access)
{
    const int traffic = message->identity.traffic->index;

    for (; access && traffic > 0; access = access->next)
        access->name = arena_printf(&message->arena, "%d:%s", traffic, access->name);
}

/* A short call of a function may touch thousands of names, and each takes a claim in the order. */
static bool find_reach(struct message *message, struct error *err)
{
    enum { WEIGHT_WITH_CLAIMS = 4 };
    struct request *request = &message->pending.request;
    struct metering metering;

    request->functions = NULL;
    metering_begin(&metering, &message->arena, &message->charge, WEIGHT_WITH_CLAIMS);
    message->reach = reach_of(&message->arena, request->op, request->args, functions_of(request),
                              message->service->engine->limits.max_steps);
    qualify(message, message->reach.accesses);
    qualify(message, message->reach.callees);
    request->functions = message->reach.functions;
    return metering_end(&metering, err);
}

/* `id` has been taken to match the reply, so the operations on a job get theirs from `job`, or from
 * that same `id` if there is none. */
static void name_call(struct message *message, const char *op)
{
    if ((strcmp(op, "job") != 0 && strcmp(op, "job_cancel") != 0) ||
        value_find(message->args, "id"))
        return;
    struct value *job = value_take(message->args, "job");
    if (!job && message->id && message->id->kind == VALUE_STRING)
        job = value_string(&message->arena, message->id->string);
    value_set(message->args, "id", job);
}

static const char *take_op(struct value *args)
{
    const struct value *op = value_take(args, "op");

    return (!op || op->kind == VALUE_NULL) && value_find(args, "function") ? FUNCTION_CALL
                                                                           : value_word(op);
}

static bool read_call(struct message *message, struct error *err)
{
    if (!charge_add(&message->charge, 0, err) || !attach_parts(message, err))
        return false;
    const char *op = take_op(message->args);
    if (!op)
        return error_invalid(err, "op",
                             "\"op\" must name the operation, as in {\"op\":\"fft\"}, or "
                             "\"function\" a function");
    name_call(message, op);
    const struct request request = {
        .arena = &message->arena,
        .op = op,
        .args = message->args,
        .caller = message->identity.caller,
        .id = message->request_id.text,
        .is_abandoned = is_abandoned,
        .context = message,
        .prepare_reply = bring_to_host,
    };
    message->pending = engine_prepare_call(message->service->engine, &request, &message->err);
    return true;
}

void message_decode(struct message *message)
{
    struct error later; /* the first failure is the one that is reported */
    struct error *err = message->failed ? &later : &message->err;

    message->is_read = message->is_read ||
                       (read_header(message, err) && authenticate(message, err) &&
                        read_chain(message, err) && !message->failed && read_call(message, err));
    if (!message->is_read || !find_reach(message, err))
        message_refuse(message);
    message->stage = MESSAGE_DECODED;
}

static bool encode(struct message *message, struct value *reply, struct error *err)
{
    struct text header = {0};
    struct parts parts;

    value_append(reply, message->id);
    value_set(reply, "request_id", value_string(&message->arena, message->request_id.text));
    bool ok = (reply || error_no_memory(err)) &&
              transit_cover(&message->unread, &message->identity.caller, reply, true, err) &&
              parts_extract(&message->arena, reply, &parts, err) &&
              json_write(&header, reply, err) &&
              frames_add_copy(&message->reply, header.bytes, header.length, err);
    for (int i = 0; ok && i < parts.count; i++)
        ok = frames_add_array(&message->reply, parts.items[i], message->service->pool,
                              &message->sender->borrower, &message->unread, err);
    if (ok)
        transit_force(&message->unread, &message->identity.caller, sizeof *message + header.length);
    else
        frames_clear(&message->reply);
    text_clear(&header);
    return ok;
}

void message_reply(struct message *message)
{
    message->failed = message->failed || !message->pending.reply ||
                      !encode(message, message->pending.reply, &message->err);
    if (message->failed) {
        struct value *reply = value_new(&message->arena, VALUE_OBJECT);
        struct error ignored;

        transit_clear(&message->unread);
        if (!message->was_called || message->pending.reply)
            report_failure(message->service, message->identity.traffic, &message->pending.request,
                           message->was_called, &message->err);
        value_set(reply, "error", value_error(&message->arena, &message->err));
        encode(message, reply, &ignored);
    }
    release_call(message);
    message->stage = MESSAGE_ANSWERED;
}

void messages_answer(struct message *const *messages, int count)
{
    struct pending_call *jobs[MESSAGES_MAX_TOGETHER];

    jobs[0] = &messages[0]->pending;
    for (int i = 1; i < count; i++)
        jobs[i] = &messages[i]->pending;
    engine_call_together(messages[0]->service->engine, jobs, count);
    for (int i = 0; i < count; i++) {
        messages[i]->was_called = true;
        message_reply(messages[i]);
    }
}

enum delivery message_send(struct message *message, void *socket)
{
    static const char last_resort[] =
        "{\"error\":{\"code\":\"out_of_memory\",\"message\":\"no memory was left for the reply\"}}";

    /* Only the first frame can be refused. The envelope is copied, so that it stays for a retry. */
    for (int i = 0; i < message->envelope_count; i++)
        if (zmq_send(socket, zmq_msg_data(&message->request.items[i]), frame_size(message, i),
                     ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0)
            return errno == EHOSTUNREACH ? DELIVERY_UNREACHABLE : DELIVERY_BLOCKED;
    if (message->reply.count == 0)
        zmq_send_const(socket, last_resort, sizeof last_resort - 1, ZMQ_DONTWAIT);
    for (int i = 0; i < message->reply.count; i++) {
        zmq_msg_t *frame = &message->reply.items[i];

        message->service->metrics.sent_bytes[TRANSPORT_ZMQ] += (int64_t)zmq_msg_size(frame);
        zmq_msg_send(frame, socket,
                     ZMQ_DONTWAIT | (i + 1 < message->reply.count ? ZMQ_SNDMORE : 0));
    }
    return DELIVERY_DONE;
}
