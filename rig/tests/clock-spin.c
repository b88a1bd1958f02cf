// SPDX-License-Identifier: GPL-2.0
/*
 * Built as clock-alpha and clock-beta, which differ only in the names of their
 * functions. Each spins for ever, below as many calls of nest() as it has
 * arguments, so that a stack's depth tells whose it is.
 */
#define PASTE(a, b)	a##_##b
#define NAMED(a, b)	PASTE(a, b)
#define OWN(name)	NAMED(OWNER, name)

static __attribute__((noipa)) void OWN(spin)(unsigned long count)
{
	/* On the stack, so that there is a frame. */
	for (unsigned long i = 0; i < count; i++)
		asm volatile("" : "+m"(i));
}

static __attribute__((noipa)) void OWN(nest)(int depth)
{
	if (depth > 1)
		OWN(nest)(depth - 1);
	else
		OWN(spin)(-1);
}

int main(int argc, char **argv)
{
	OWN(nest)(argc - 1);
	return 0;
}
