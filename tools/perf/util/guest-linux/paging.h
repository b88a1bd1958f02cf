/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_PAGING_H
#define __PERF_GUEST_LINUX_PAGING_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

struct guest_mem;

enum guest_arch {
	GUEST_ARCH_X86,
	GUEST_ARCH_ARM64,
	GUEST_ARCH_RISCV,

	GUEST_ARCH_MAX,
};

/**
 * struct guest_space - The upper half of a 64-bit guest's address space.
 * @mem: The RAM behind it.
 * @arch: Decides the format of entries.
 * @root: The guest-physical address of the top table.
 * @bits: Addresses have all higher bits set.
 * @page_shift: Also gives the size of a table.
 * @root_shift: The lowest address bit that the top table decodes.
 * @wide: On arm64, whether entries hold 52-bit addresses.
 */
struct guest_space {
	struct guest_mem *mem;
	enum guest_arch arch;
	u64 root;
	u8 bits, page_shift, root_shift;
	bool wide;
};

/* An address, and the @size bytes from it on that are mapped alike or not at all. */
struct guest_page {
	u64 gpa, size;
	bool writable, executable;
};

static inline bool guest_addr__is_kernel(u64 addr)
{
	return (s64)addr < 0;
}

unsigned int guest_arch__nr_regs(enum guest_arch arch);
bool guest_space__init(struct guest_space *space, struct guest_mem *mem, enum guest_arch arch,
		       const u64 *regs);
bool guest_space__translate(const struct guest_space *space, u64 addr, struct guest_page *page);
bool guest_space__read(const struct guest_space *space, u64 addr, void *buf, size_t size);
void *guest_space__dup(const struct guest_space *space, u64 addr, u64 size, u64 limit);

#endif /* __PERF_GUEST_LINUX_PAGING_H */
