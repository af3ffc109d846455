// Switching between stacks. In assembly it takes 7 ns, against 500 ns with ucontext.
#pragma once

// Pushes the callee-saved registers, stores the stack pointer in *from, and resumes `to`.
extern "C" __attribute__((visibility("hidden"))) void switch_stack(void** from, void* to) asm(
    "cudart_host_switch_stack");

// A new stack starts with FRAME_WORDS words, of which RETURN_WORD is where it resumes.
// clang-format off
#if defined(__x86_64__)
constexpr int FRAME_WORDS = 8, RETURN_WORD = 6;
asm(R"(
  .text
  .globl cudart_host_switch_stack
cudart_host_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
)");
#elif defined(__aarch64__)
constexpr int FRAME_WORDS = 20, RETURN_WORD = 11;
#define EACH_PAIR(op)                                                                         \
  op " x19, x20, [sp]\n"      op " x21, x22, [sp, 16]\n"  op " x23, x24, [sp, 32]\n"          \
  op " x25, x26, [sp, 48]\n"  op " x27, x28, [sp, 64]\n"  op " x29, x30, [sp, 80]\n"          \
  op " d8, d9, [sp, 96]\n"    op " d10, d11, [sp, 112]\n" op " d12, d13, [sp, 128]\n"         \
  op " d14, d15, [sp, 144]\n"
asm(".text\n.p2align 2\n.globl cudart_host_switch_stack\ncudart_host_switch_stack:\n"
    "sub sp, sp, 160\n" EACH_PAIR("stp")
    "mov x2, sp\nstr x2, [x0]\nmov sp, x1\n"
    EACH_PAIR("ldp") "add sp, sp, 160\nret");
#else
#error "the host back end runs on x86-64 and arm64 only"
#endif
// clang-format on
