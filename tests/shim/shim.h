/* Stands between the CUDA backend and NVIDIA's libraries, and presents several GPUs. It ends the
 * process, with a message, when anything of one GPU is used on another. See docs/testing.md.
 *
 * By default there need be no GPU: device memory is main memory, copies and collectives move real
 * bytes, and kernels do nothing. When it forwards, every GPU is the machine's first.
 *
 * ARRAYD_SHIM_FORWARD        1 to forward
 * ARRAYD_SHIM_GPUS           how many there are; default 16
 * ARRAYD_SHIM_DEAL           1 to put the pool's devices on GPUs 1, 2 and so on
 * ARRAYD_SHIM_PEERS          one of `enum peers`, in lower case; default all
 * ARRAYD_SHIM_ARCHITECTURES  those of the first GPUs, such as 70,90
 * ARRAYD_SHIM_DRIVER         the driver's CUDA version, such as 12040; 0 for no driver
 * ARRAYD_SHIM_NCCL_START_MS  how long a communicator takes to start, and so does its first work
 * ARRAYD_SHIM_TRACE          a file that gets a line from each shim_trace */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Begins the definition of what the backend calls in place of `name`, which is real_<name>. The
 * build finds these by this macro. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define STAND_IN(type, name, ...)                                                                  \
    extern __typeof__(name) real_##name __asm__("__real_" #name);                                  \
    type shim_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                        \
    extern __typeof__(name) shim_##name; /* so that the types must agree */                        \
    type shim_##name(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

/* The real call's status. Without a GPU it is success, which is 0 in every library. */
#define FORWARD(name, ...) (shim.forwards ? real_##name(__VA_ARGS__) : 0)

enum { SHIM_MAX_GPUS = 32 };

enum peers {
    PEERS_ALL,
    PEERS_NONE,
    PEERS_PAIRS,   /* GPUs 0 and 1, 2 and 3, and so on */
    PEERS_REFUSED, /* the hardware allows access, and granting it fails */
    PEERS_LOSSY,   /* access is granted, and copies that use it write nothing */
    PEERS_BROKEN,  /* no copy between GPUs writes anything */
};

struct shim_settings {
    bool forwards, deals;
    int gpu_count;
    enum peers peers;
    int architectures[SHIM_MAX_GPUS]; /* 0 for the real one, or an H100's */
    int driver_version;
    int nccl_start_ms;
};

extern struct shim_settings shim;

_Noreturn void shim_fail(const char *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void shim_trace(const char *event, int gpu);

/* The calling thread's GPU. Having none is a failure: CUDA would make a context on GPU 0. */
int shim_current_gpu(const char *call);
/* As a library may, behind its caller's back. */
void shim_switch_gpu(int gpu);
int shim_architecture(int gpu);

/* Counts the communicators at work, whose kernels would be running. */
void shim_count_working(int gpu, int change);
/* For the calls that wait for every kernel. */
void shim_await_idle(void);
/* For those that load code. The driver would stop the current GPU's other calls until it was idle,
 * which is traced as a stall. */
void shim_load_code(const char *call);
