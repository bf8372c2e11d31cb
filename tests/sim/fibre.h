/* Stacks that take turns on one host thread. */
#pragma once

#include <cstddef>
#include <ucontext.h>

namespace sim
{

#if defined(__x86_64__)

struct fibre {
    void *stack_pointer;
};

/* Saves only what a call must keep. swapcontext also saves the signal mask, with a system call. */
__attribute__((naked, noinline)) inline void switch_fibre(fibre * /* from */, fibre * /* to */)
{
    asm(".irp name, rbx, rbp, r12, r13, r14, r15\n push %\\name\n .endr\n"
        "mov %rsp, (%rdi)\n"
        "mov (%rsi), %rsp\n"
        ".irp name, r15, r14, r13, r12, rbp, rbx\n pop %\\name\n .endr\n"
        "ret");
}

/* The stack is zeroed and ends on 16 bytes; `entry` never returns. */
inline void make_fibre(fibre *made, char *stack, size_t bytes, void (*entry)())
{
    auto **return_address = reinterpret_cast<void (**)()>(stack + bytes) - 2;
    *return_address = entry;
    made->stack_pointer = return_address - 6;
}

#else

using fibre = ucontext_t;

inline void switch_fibre(fibre *from, fibre *to)
{
    swapcontext(from, to);
}

inline void make_fibre(fibre *made, char *stack, size_t bytes, void (*entry)())
{
    getcontext(made);
    made->uc_stack.ss_sp = stack;
    made->uc_stack.ss_size = bytes;
    makecontext(made, entry, 0);
}

#endif

} // namespace sim
