/* Dense linear algebra: cuBLAS, cuSOLVER, and our own kernels where those are slow. */
#pragma once

#include "core/device/backend.h"

bool cuda_gemm(struct launch *launch, const struct gemm_work *work, struct error *err);
bool cuda_herk(struct launch *launch, const struct herk_work *work, struct error *err);
bool cuda_trsm(struct launch *launch, const struct trsm_work *work, struct error *err);
bool cuda_potrf(struct launch *launch, const struct potrf_work *work, struct error *err);
bool cuda_getrf(struct launch *launch, const struct lu_work *work, struct error *err);
bool cuda_getrs(struct launch *launch, const struct lu_work *work, struct error *err);
bool cuda_small_cholesky(struct launch *launch, const struct small_work *work, struct error *err);
bool cuda_small_solve(struct launch *launch, const struct small_solve_work *work,
                      struct error *err);
bool cuda_small_product(struct launch *launch, const struct small_product_work *work,
                        struct error *err);
bool cuda_small_determinant(struct launch *launch, const struct small_determinant_work *work,
                            struct error *err);
bool cuda_small_inverse(struct launch *launch, const struct small_work *work, struct error *err);
bool cuda_decompose(struct launch *launch, const struct decomposition_work *work,
                    struct error *err);
/* The part of that which our own kernels do. */
bool cuda_decomposition_is_small(const struct launch *launch,
                                 const struct decomposition_work *work);
bool cuda_small_decompose(struct launch *launch, const struct decomposition_work *work,
                          struct error *err);
/* A trsm_work that repairs. */
bool cuda_substitute(struct launch *launch, const struct trsm_work *work, struct error *err);

/* cuda_potrf on cuSOLVER alone, which is its way for all but large float32 matrices. */
bool cuda_potrf_plain(struct launch *launch, const struct potrf_work *work, struct error *err);
