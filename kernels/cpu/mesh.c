#include "kernels/cpu/mesh.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/base/util.h"

enum { RETRY_MS = 5, SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC };

/* The whole id is sent, since a socket's name is there for every user of the machine to see. */
struct greeting {
    struct comm_id id;
    int32_t rank, world_size, channel;
};

static bool failed(const char *action, int peer, struct error *err)
{
    char text[100];

    return error_set(err, ERROR_COLLECTIVE_FAILED, NULL, "cannot %s rank %d: %s", action, peer,
                     strerror_r(errno, text, sizeof text));
}

static struct sockaddr_un address_of(const struct mesh *mesh, int rank)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "arrayd-%016" PRIx64 "-%d",
             hash_bytes(HASH_SEED, &mesh->id, sizeof mesh->id), rank);
    return address;
}

bool mesh_open(struct mesh *mesh, const struct comm_id *id, int rank, int world_size,
               struct error *err)
{
    *mesh = (struct mesh){*id, rank, world_size, socket(AF_UNIX, SOCKET_TYPE, 0),
                          eventfd(0, EFD_CLOEXEC)};
    const struct sockaddr_un address = address_of(mesh, rank);

    if (mesh->listener < 0 || mesh->stop < 0 ||
        bind(mesh->listener, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(mesh->listener, SOMAXCONN) != 0)
        return failed("listen as", rank, err);
    mesh->sockets = malloc((size_t)world_size * sizeof *mesh->sockets);
    if (!mesh->sockets)
        return error_no_memory(err);
    memset(mesh->sockets, -1, (size_t)world_size * sizeof *mesh->sockets);
    return true;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

void mesh_close(struct mesh *mesh)
{
    for (int peer = 0; mesh->sockets && peer < mesh->world_size; peer++)
        for (int channel = 0; channel < CHANNEL_COUNT; channel++)
            close_if_open(mesh->sockets[peer][channel]);
    free(mesh->sockets);
    close_if_open(mesh->listener);
    close_if_open(mesh->stop);
}

void mesh_stop(const struct mesh *mesh)
{
    eventfd_write(mesh->stop, 1);
}

/* False, with errno set, once the mesh has been stopped. */
static bool await(const struct mesh *mesh, int descriptor, short events, int timeout_ms)
{
    struct pollfd waits[] = {{mesh->stop, POLLIN}, {descriptor, events}};

    poll(waits, COUNT_OF(waits), timeout_ms);
    errno = ECANCELED;
    return !waits[0].revents;
}

static bool move_all(const struct mesh *mesh, int descriptor, short direction, char *bytes,
                     size_t size_bytes)
{
    while (size_bytes > 0) {
        const ssize_t moved = direction == POLLOUT
                                  ? send(descriptor, bytes, size_bytes, MSG_NOSIGNAL)
                                  : recv(descriptor, bytes, size_bytes, 0);

        if (moved == 0)
            errno = ECONNRESET;
        if (moved <= 0 &&
            !((errno == EAGAIN || errno == EINTR) && await(mesh, descriptor, direction, -1)))
            return false;
        bytes += MAX(moved, 0);
        size_bytes -= (size_t)MAX(moved, 0);
    }
    return true;
}

bool mesh_send(const struct mesh *mesh, int peer, enum channel channel, const void *bytes,
               size_t size_bytes, struct error *err)
{
    return move_all(mesh, mesh->sockets[peer][channel], POLLOUT, (char *)bytes, size_bytes) ||
           failed("send to", peer, err);
}

bool mesh_receive(const struct mesh *mesh, int peer, enum channel channel, void *bytes,
                  size_t size_bytes, struct error *err)
{
    return move_all(mesh, mesh->sockets[peer][channel], POLLIN, bytes, size_bytes) ||
           failed("receive from", peer, err);
}

static bool dial(struct mesh *mesh, int peer, enum channel channel, struct error *err)
{
    const struct sockaddr_un address = address_of(mesh, peer);
    const struct greeting greeting = {mesh->id, mesh->rank, mesh->world_size, (int32_t)channel};
    const int descriptor = mesh->sockets[peer][channel] = socket(AF_UNIX, SOCKET_TYPE, 0);
    char welcome;

    if (descriptor < 0)
        return failed("reach", peer, err);
    while (connect(descriptor, (const struct sockaddr *)&address, sizeof address) != 0)
        if ((errno != ECONNREFUSED && errno != EAGAIN) || !await(mesh, -1, 0, RETRY_MS))
            return failed("reach", peer, err);
    return mesh_send(mesh, peer, channel, &greeting, sizeof greeting, err) &&
           mesh_receive(mesh, peer, channel, &welcome, 1, err);
}

static bool answer(struct mesh *mesh, struct error *err)
{
    struct greeting greeting;
    int descriptor;

    while ((descriptor = accept4(mesh->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) < 0)
        if ((errno != EAGAIN && errno != EINTR) || !await(mesh, mesh->listener, POLLIN, -1))
            return failed("answer as", mesh->rank, err);
    if (move_all(mesh, descriptor, POLLIN, (char *)&greeting, sizeof greeting) &&
        memcmp(&greeting.id, &mesh->id, sizeof mesh->id) == 0 &&
        greeting.world_size == mesh->world_size && greeting.rank > mesh->rank &&
        greeting.rank < mesh->world_size && (uint32_t)greeting.channel < CHANNEL_COUNT &&
        mesh->sockets[greeting.rank][greeting.channel] < 0) {
        mesh->sockets[greeting.rank][greeting.channel] = descriptor;
        return mesh_send(mesh, greeting.rank, greeting.channel, "", 1, err);
    }
    close(descriptor);
    return error_set(err, ERROR_COLLECTIVE_FAILED, NULL,
                     "a node joined with another world_size, or with a rank that is taken");
}

bool mesh_connect(struct mesh *mesh, struct error *err)
{
    for (int peer = 0; peer < mesh->world_size; peer++)
        for (int channel = 0; peer != mesh->rank && channel < CHANNEL_COUNT; channel++)
            if (!(peer < mesh->rank ? dial(mesh, peer, channel, err) : answer(mesh, err)))
                return false;
    return true;
}
