/* NCCL's non-blocking communicators, as core/device/backend.h describes them. */
#pragma once

#include "core/device/backend.h"

bool cuda_comm_make_id(struct comm_id *id, struct error *err);
bool cuda_comm_create(const struct comm_request *request, struct backend_comm **comms,
                      struct error *err);
size_t cuda_comm_held_bytes(int local_count);
bool cuda_comm_start(const struct collective_work *works, int count, struct error *err);
enum comm_state cuda_comm_poll(struct backend_comm *comm, struct error *err);
void cuda_comm_destroy(struct backend_comm **comms, int count);
