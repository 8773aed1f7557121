/* For the stand-ins that wrap.py writes, one for each routine of cuBLAS and cuSOLVER. */
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include "tests/shim/owners.h"

enum { MOCK_WORKSPACE = 256 };

/* It must be of the thread's GPU. */
void linalg_check_handle(const char *call, const void *handle);
/* The thread's GPU must be able to address it. */
void linalg_check_pointer(const char *call, const void *pointer);
