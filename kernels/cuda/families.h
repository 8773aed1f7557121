/* The kernel functions of core/backend.h that run our own device code. Each chooses a variant and
 * a grid for the file of the same name in device/. */
#pragma once

#include "core/backend.h"

bool cuda_map(struct launch *launch, const struct map_job *job, struct error *err);
/* A slower map whose variant does not depend on strides or alignment. */
bool cuda_map_itemwise(struct launch *launch, const struct map_job *job, struct error *err);
bool cuda_reduce(struct launch *launch, const struct reduce_job *job, struct error *err);
bool cuda_scan(struct launch *launch, const struct scan_job *job, struct error *err);
bool cuda_segment(struct launch *launch, const struct segment_job *job, struct error *err);
bool cuda_scatter(struct launch *launch, const struct scatter_job *job, struct error *err);
bool cuda_transpose(struct launch *launch, const struct matrices *a, struct error *err);
bool cuda_small_cholesky(struct launch *launch, const struct small_job *job, struct error *err);
bool cuda_small_inverse(struct launch *launch, const struct small_job *job, struct error *err);
/* A trsm_job that repairs. */
bool cuda_substitute(struct launch *launch, const struct trsm_job *job, struct error *err);
bool cuda_kernel_matrix(struct launch *launch, const struct kernel_job *job, struct error *err);
bool cuda_kernel_product(struct launch *launch, const struct kernel_job *job, struct error *err);

/* Whether cuda_column_fft can take the place of cuFFT, and is faster. */
bool cuda_column_fft_suits(const struct backend_device *device, const struct fft_layout *layout);
bool cuda_column_fft(struct launch *launch, const struct fft_layout *layout,
                     const struct fft_job *job, struct error *err);

/* The type in device/reducers.cuh for each reducer_kind. */
extern const char *const cuda_reducer_names[];

/* The side of a square that a block turns over in shared memory. */
int cuda_tile_side(enum dtype dtype);
