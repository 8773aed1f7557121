#include "server/http/interrupt.h"

#include <gnutls/gnutls.h>
#include <sys/socket.h>

#include "server/http/reply.h"

/* Nothing is waiting to be sent at this point, so the socket takes a short text whole. */
static void send_directly(struct MHD_Connection *connection, const struct text *text)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);

    if (info && info->tls_session) {
        gnutls_record_send(info->tls_session, text->bytes, text->length);
        return;
    }
    send(connection_socket(connection), text->bytes, text->length, MSG_DONTWAIT);
}

void interrupt_with_failure(struct exchange *exchange)
{
    const unsigned status = exchange_failure_status(exchange);
    const struct origin_fields for_origin = exchange_origin_fields(exchange);
    struct text reply = {0};

    if (!reply_set_error(exchange, &exchange->err))
        return;
    text_printf(&reply, "HTTP/1.1 %u %s\r\n", status, MHD_get_reason_phrase_for(status));
    for (const struct reply_field *field = for_origin.items; field->name; field++)
        if (field->value)
            text_printf(&reply, "%s: %s\r\n", field->name, field->value);
    text_printf(&reply,
                "Connection: close\r\nContent-Type: " TYPE_JSON "\r\n" REQUEST_ID_FIELD
                ": %s\r\nContent-Length: %zu\r\n\r\n%s",
                exchange->id.text, exchange->text.length, exchange->text.bytes);
    if (!reply.failed)
        send_directly(exchange->connection, &reply);
    text_clear(&reply);
}
