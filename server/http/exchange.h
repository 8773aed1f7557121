/* One HTTP request and its reply. Only the connection's thread touches it. */
#pragma once

#include <microhttpd.h>

#include "core/base/text.h"
#include "server/http/connections.h"
#include "server/http/origins.h"
#include "server/service/service.h"
#include "server/wire/charge.h"
#include "server/wire/parts.h"

struct exchange {
    struct service *service;
    struct MHD_Connection *connection;
    const struct route *route;
    struct request_id id;
    struct identity identity;
    bool was_called;  /* the engine has had the call */
    bool is_reported; /* a failure needs no counting or logging any more */
    char allow[48];   /* the path's methods, when the request used another */
    bool failed;      /* the rest of the body is discarded, and `err` is the reply */
    struct error err;
    unsigned failure_status; /* 0 for the one that goes with the error's code */
    int64_t received_bytes;  /* of the body */

    /* The call. exchange_release_call ends these. */
    struct arena arena;
    struct charge charge;
    struct request request;
    const struct op *op;
    const char *subject; /* the segment of the path that names an array, a job or the like */
    struct value *args;
    struct body *body;     /* NULL if the route takes none */
    struct value warnings; /* a list, about the body */
    bool keeps_members;    /* it is a PUT of a .npz or safetensors file */
    bool admitted;
    bool accepted; /* it goes on as a job */

    /* The reply's body is `text` and then `parts`, which live in the call's arena. */
    struct text text;
    struct charge text_charge;
    struct parts parts;
    struct transit unread; /* the parts that no name holds */
    size_t align_bytes;    /* the JSON and each part are padded to a multiple of this */
    struct range range;    /* of the body: what is sent */
    int part_index;        /* of the part that is being sent */
    size_t part_offset;    /* where that part starts in the body */
    struct read_ahead ahead;
};

static inline int connection_socket(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* NULL if there was no memory to count it. */
static inline struct connection *connection_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

struct exchange *exchange_create(struct service *service, struct MHD_Connection *connection);
void exchange_destroy(struct exchange *exchange);

/* Sets the identity from the Authorization field. */
bool exchange_authenticate(struct exchange *exchange, struct error *err);
/* Runs the request, as engine_call does. */
struct value *exchange_call(struct exchange *exchange, struct error *err);
/* Counts and logs a failure, unless the engine has. */
void exchange_report(struct exchange *exchange, const struct error *err);

unsigned exchange_failure_status(const struct exchange *exchange);

/* Frees the call's inputs and results. It is done as early as can be, so that a client that has
 * its reply never finds the memory still in use. */
void exchange_release_call(struct exchange *exchange);

/* NULL if the request has no such field. */
const char *exchange_header(const struct exchange *exchange, const char *name);
/* As exchange_header, for a field that may come in several lines, which it joins in the call's
 * arena. Without memory for that, it gives the first. */
const char *exchange_header_list(struct exchange *exchange, const char *name);
/* What a reply to this request's Origin needs. */
struct origin_fields exchange_origin_fields(const struct exchange *exchange);
/* -1 for a chunked body. */
int64_t exchange_content_length(const struct exchange *exchange);
