// SPDX-License-Identifier: GPL-2.0
/* Built twice, into programs that have different code at the same addresses. */
#include <sys/syscall.h>
#include <unistd.h>

#define JOIN(program, name)	program##_##name
#define NAME(program, name)	JOIN(program, name)
#define STEP(name)		NAME(PROGRAM, name)

#define step static __attribute__((__noipa__, __aligned__(256)))

step void STEP(spin)(void)
{
	for (int i = 0; i < 200000; i++) {
#ifdef IS_pong
		asm volatile("nop; nop; nop");
#endif
		asm volatile("nop");
	}
}

step void STEP(inner)(void)
{
	STEP(spin)();
}

step void STEP(outer)(void)
{
#ifdef IS_pong
	STEP(spin)();
#endif
	STEP(inner)();
#ifdef IS_ping
	STEP(spin)();
#endif
}

step void STEP(loop)(void)
{
	for (;;) {
		long nr = SYS_sched_yield;

		STEP(outer)();
#ifdef __x86_64__
		asm volatile("syscall" : "+a"(nr) : : "rcx", "r11");
#else
		syscall(nr);
#endif
	}
}

int main(void)
{
	STEP(loop)();
}
