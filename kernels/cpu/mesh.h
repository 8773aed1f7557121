/* Sockets between every two ranks of a communicator. They are Unix sockets, so the servers must
 * share a machine: enough to try groups out, and to test them, without a GPU. */
#pragma once

#include "core/device/collective.h"

/* As in NCCL, a transfer never meets a collective's data. */
enum channel { CHANNEL_COLLECTIVE, CHANNEL_TRANSFER, CHANNEL_COUNT };

struct mesh {
    struct comm_id id;
    int rank, world_size;
    int listener, stop; /* `stop` becomes readable to end every wait */
    int (*sockets)[CHANNEL_COUNT];
};

/* Call mesh_close whatever this returns. */
bool mesh_open(struct mesh *mesh, const struct comm_id *id, int rank, int world_size,
               struct error *err);
void mesh_close(struct mesh *mesh);
/* Any thread may call. The functions below then fail. */
void mesh_stop(const struct mesh *mesh);

/* These block. */
bool mesh_connect(struct mesh *mesh, struct error *err);
bool mesh_send(const struct mesh *mesh, int peer, enum channel channel, const void *bytes,
               size_t size_bytes, struct error *err);
bool mesh_receive(const struct mesh *mesh, int peer, enum channel channel, void *bytes,
                  size_t size_bytes, struct error *err);
