/* The kernels in the CPU backend's table. core/device/backend.h has their contracts. */
#pragma once

#include "core/device/backend.h"

bool cpu_map(struct launch *launch, const struct map_work *work, struct error *err);
bool cpu_scatter(struct launch *launch, const struct scatter_work *work, struct error *err);

bool cpu_reduce(struct launch *launch, const struct reduce_work *work, struct error *err);
bool cpu_row_map(struct launch *launch, const struct row_map_work *work, struct error *err);
bool cpu_scan(struct launch *launch, const struct scan_work *work, struct error *err);
bool cpu_segment(struct launch *launch, const struct segment_work *work, struct error *err);

bool cpu_sort(struct launch *launch, const struct sort_work *work, struct error *err);
bool cpu_top(struct launch *launch, const struct top_work *work, struct error *err);
bool cpu_quantile(struct launch *launch, const struct quantile_work *work, struct error *err);

struct backend_fft *cpu_fft_create(struct backend_device *device, const struct fft_layout *layout,
                                   struct fft_cost *cost, struct error *err);
void cpu_fft_destroy(struct backend_fft *handle);
bool cpu_fft(struct launch *launch, const struct fft_work *work, struct error *err);
bool cpu_fft_chain(struct launch *launch, const struct chain_work *work, struct error *err);
/* cpu_fft, outside any stream. */
bool cpu_fft_now(const struct fft_work *work, struct error *err);

struct backend_spread_fft *cpu_spread_fft_create(struct backend_device *const *devices,
                                                 int device_count, const struct fft_layout *layout,
                                                 struct fft_cost *cost, struct error *err);
void cpu_spread_fft_destroy(struct backend_spread_fft *handle);
bool cpu_spread_fft(const struct spread_fft_work *work, struct error *err);

bool cpu_comm_make_id(struct comm_id *id, struct error *err);
bool cpu_comm_create(const struct comm_request *request, struct backend_comm **comms,
                     struct error *err);
bool cpu_comm_start(const struct collective_work *works, int count, struct error *err);
enum comm_state cpu_comm_poll(struct backend_comm *handle, struct error *err);
void cpu_comm_destroy(struct backend_comm **comms, int count);

bool cpu_transpose(struct launch *launch, const struct matrices *a, struct error *err);
bool cpu_gemm(struct launch *launch, const struct gemm_work *work, struct error *err);
bool cpu_herk(struct launch *launch, const struct herk_work *work, struct error *err);
bool cpu_trsm(struct launch *launch, const struct trsm_work *work, struct error *err);
bool cpu_potrf(struct launch *launch, const struct potrf_work *work, struct error *err);
bool cpu_getrf(struct launch *launch, const struct lu_work *work, struct error *err);
bool cpu_getrs(struct launch *launch, const struct lu_work *work, struct error *err);

bool cpu_decompose(struct launch *launch, const struct decomposition_work *work, struct error *err);

bool cpu_small_cholesky(struct launch *launch, const struct small_work *work, struct error *err);
bool cpu_small_solve(struct launch *launch, const struct small_solve_work *work, struct error *err);
bool cpu_small_product(struct launch *launch, const struct small_product_work *work,
                       struct error *err);
bool cpu_small_determinant(struct launch *launch, const struct small_determinant_work *work,
                           struct error *err);
bool cpu_small_inverse(struct launch *launch, const struct small_work *work, struct error *err);

bool cpu_kernel_matrix(struct launch *launch, const struct pairwise_work *work, struct error *err);
bool cpu_kernel_product(struct launch *launch, const struct pairwise_work *work, struct error *err);
