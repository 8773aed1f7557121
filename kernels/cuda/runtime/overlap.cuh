#pragma once

/* In a recording, a kernel is launched while the one before it still runs: see launcher.c. */
inline void await_earlier_kernels()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}
