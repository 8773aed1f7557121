/* The input is the frames of a ZeroMQ message, with `|` between them. It goes through a socket,
 * is decoded, ordered and bound, and gets a reply. */
#include <stdlib.h>
#include <string.h>

#include "engine/base/state.h"
#include "engine/program/function_table.h"
#include "server/base/log.h"
#include "server/options.h"
#include "server/zmq/message.h"
#include "tests/fuzz/fuzz.h"

/* Decoding looks up operations, devices and functions, and needs no more of the engine. */
static struct engine engine;
static struct name_space space;
static struct service service = {.engine = &engine};
static void *client, *server;

static void set_up(void)
{
    char *arguments[] = {"arrayd", "--max-parts=8", "--max-frame-size=1KiB"};
    struct options options;
    struct error err;
    void *context = zmq_ctx_new();

    client = zmq_socket(context, ZMQ_DEALER);
    server = zmq_socket(context, ZMQ_ROUTER);
    if (!options_parse(&options, COUNT_OF(arguments), arguments, &err) ||
        !log_set_level("error", &err) || !metrics_init(&service.metrics, &err) ||
        zmq_bind(server, "inproc://fuzz") != 0 || zmq_connect(client, "inproc://fuzz") != 0)
        abort();
    engine.pool = fuzz_pool();
    engine.catalog = engine_catalog();
    service.limits = options.limits;
    engine.limits = options.engine;
    space.functions = function_table_create(&err);
    auth_init(&service.auth, NULL, NULL, (struct caller){&space, ROLE_ADMIN, -1});
}

static struct message *pass_through_socket(const uint8_t *data, size_t size)
{
    const uint8_t *const end = data + size;

    for (const uint8_t *bar; (bar = memchr(data, '|', (size_t)(end - data))); data = bar + 1)
        zmq_send(client, data, (size_t)(bar - data), ZMQ_SNDMORE);
    zmq_send(client, data, (size_t)(end - data), 0);
    zmq_poll(&(zmq_pollitem_t){.socket = server, .events = ZMQ_POLLIN}, 1, -1);
    return message_receive(&service, server);
}

static void order_and_bind(struct message *message)
{
    const struct op *op =
        catalog_find(engine_catalog(), message->pending.request.op, &message->err);
    struct order order;

    order_init(&order);
    if (!order_enter(&order, &message->ticket, message->reach.accesses, &message->err) ||
        link_is_alone(&order.ready))
        abort();
    order_leave(&order, &message->ticket);
    if (op)
        fuzz_bind(&message->arena, op, message->args);
    message->pending.reply = value_new(&message->arena, VALUE_OBJECT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sender sender = {0};

    if (!server)
        set_up();
    struct message *message = pass_through_socket(data, size);
    message->sender = &sender;
    message_decode(message);
    if (!message->failed)
        order_and_bind(message);
    message_reply(message);
    if (message->reply.count != 1)
        abort();
    message_destroy(message);
    return 0;
}
