/* What the host passes to the kernels of team.cuh. Compiled as C and by NVRTC. */
#pragma once

/* How many spare vectors each kernel keeps in front of its matrices. */
enum { EIGH_SPARES = 5, EIG_SPARES = 3, QR_SPARES = 1, SVD_SPARES = 7 };
enum { TEAM_MAX_THREADS = 128 };

/* As decomposition_work. */
struct team_arguments {
    void *a, *values;
    int *info;
    void *u, *vh;
    long long batch;
    int rows, columns, vector_count;
    int team_stride; /* from one team's shared memory to the next, in the numbers that it holds */
};
