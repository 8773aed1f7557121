#include "server/base/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

struct address {
    char host[256];
    const char *port; /* empty when there is none */
};

static bool split(const char *text, struct address *address)
{
    const bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    const size_t length = strcspn(host, bracketed ? "]" : ":");

    if (length >= sizeof address->host || (bracketed && host[length] != ']'))
        return false;
    *(char *)mempcpy(address->host, host, length) = '\0';
    const char *rest = host + length + bracketed;
    address->port = rest + (*rest == ':');
    return (*rest == ':' || !*rest) && !address->port[strspn(address->port, "0123456789*")];
}

bool address_is_loopback(const char *address)
{
    struct address parts;
    struct in_addr v4;
    struct in6_addr v6;

    if (!split(address, &parts))
        return false;
    if (inet_pton(AF_INET, parts.host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, parts.host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return strcasecmp(parts.host, "localhost") == 0;
}

static bool describe(int listener, char bound[static ADDRESS_TEXT_BYTES])
{
    struct sockaddr_storage storage;
    socklen_t size = sizeof storage;
    char host[256], port[8];

    if (getsockname(listener, (struct sockaddr *)&storage, &size) != 0 ||
        getnameinfo((struct sockaddr *)&storage, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    snprintf(bound, ADDRESS_TEXT_BYTES, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    return true;
}

/* A name that has both kinds of address gets the one that every client can reach. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *found)
{
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == AF_INET)
            return each;
    return found;
}

int address_listen(const char *address, char bound[static ADDRESS_TEXT_BYTES], struct error *err)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    struct address parts;
    const int on = 1;

    if (!split(address, &parts) || !*parts.port || strtoul(parts.port, NULL, 10) > UINT16_MAX ||
        getaddrinfo(parts.host, parts.port, &hints, &found) != 0) {
        error_record(err, ERROR_INVALID_ARGUMENT, NULL,
                     "--http takes an address and a port, such as 127.0.0.1:7070, not \"%s\"",
                     address);
        return -1;
    }
    const struct addrinfo *chosen = prefer_ipv4(found);
    int listener = socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener, chosen->ai_addr, chosen->ai_addrlen) != 0 ||
        listen(listener, SOMAXCONN) != 0 || !describe(listener, bound)) {
        error_record(err, ERROR_INVALID_ARGUMENT, NULL,
                     "cannot listen on %s: %s; choose another address with --http", address,
                     strerror(errno));
        if (listener >= 0)
            close(listener);
        listener = -1;
    }
    freeaddrinfo(found);
    return listener;
}
