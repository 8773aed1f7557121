/* What calls to cuBLAS and cuSOLVER share. The libraries are column-major, so they see the
 * transpose of each matrix. */
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include "core/device/backend.h"

/* The batched routines put the batch in a grid's second dimension. */
enum { LIBRARY_MAX_BATCH = 65535 };

/* Calls the routine for a dtype. Pointers to void suit all four. */
#define CALL_TYPED(dtype, library, routine, ...)                                                   \
    ((dtype) == DTYPE_FLOAT32     ? library##S##routine(__VA_ARGS__)                               \
     : (dtype) == DTYPE_FLOAT64   ? library##D##routine(__VA_ARGS__)                               \
     : (dtype) == DTYPE_COMPLEX64 ? library##C##routine(__VA_ARGS__)                               \
                                  : library##Z##routine(__VA_ARGS__))

/* One device's handles. Each is made by the first call that needs it, since that takes time and
 * device memory. NULL if out of memory. */
struct libraries *libraries_create(void);
void libraries_destroy(struct libraries *libraries);

/* Each returns a handle that enqueues on the launch's stream, or NULL. While the launch is
 * preparing they only make sure that it exists, and the caller may not use it. */
cublasHandle_t library_blas(const struct launch *launch, struct error *err);
cusolverDnHandle_t library_solver(struct launch *launch, struct error *err);

bool library_check_blas(cublasStatus_t status, const char *action, struct error *err);
bool library_check_solver(cusolverStatus_t status, struct error *err);

struct workspace {
    size_t device_bytes, host_bytes;
    void *host;
};

typedef cusolverStatus_t workspace_query(cusolverDnHandle_t solver, const void *subject,
                                         struct workspace *workspace);

/* Asks cuSOLVER what a routine needs. Any thread may call. */
bool workspace_measure(struct workspace *workspace, const struct launch *launch,
                       workspace_query *measure, const void *subject, struct error *err);
bool workspace_allocate_host(struct workspace *workspace, struct error *err);
/* Waits for the launch's stream if enqueued work may still use the memory. */
void workspace_free_host(struct workspace *workspace, const struct launch *launch);

cudaDataType library_type(enum dtype dtype);
void *library_matrix(const struct matrices *a, int64_t index);
int64_t library_leading_dimension(const struct matrices *a);
bool library_suits_batching(const struct matrices *a, int64_t batch);

/* Writes the address of each matrix to scratch, for the batched routines. Lists follow one another
 * in the order of `lists`, which ends with NULL. Sets scratch_bytes while preparing. */
bool library_list_addresses(struct launch *launch, const struct matrices *const *lists,
                            int64_t batch, struct error *err);
/* The listed addresses from entry `first` on. */
void *library_addresses(const struct launch *launch, int64_t first);
