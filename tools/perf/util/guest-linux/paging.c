// SPDX-License-Identifier: GPL-2.0
/* Walk the page tables of a 64-bit, little-endian guest's kernel. */
#include "paging.h"

#include <linux/bits.h>
#include <linux/kernel.h>
#include <stdlib.h>

#include "memory.h"

#define X86_CR0_PG		BIT_ULL(31)
#define X86_CR4_LA57		BIT_ULL(12)
#define X86_EFER_LMA		BIT_ULL(10)
#define X86_PTE_PRESENT		BIT_ULL(0)
#define X86_PTE_WRITE		BIT_ULL(1)
#define X86_PTE_LARGE		BIT_ULL(7)
#define X86_PTE_NX		BIT_ULL(63)
#define X86_PTE_ADDR		GENMASK_ULL(51, 12)
/* With page table isolation, user mode's top table is the page after the kernel's. */
#define X86_PTI_USER		BIT_ULL(12)

#define ARM64_SCTLR_M		BIT_ULL(0)
#define ARM64_SCTLR_EE		BIT_ULL(25)
#define ARM64_TCR_T1SZ(tcr)	(((tcr) >> 16) & 0x3f)
#define ARM64_TCR_TG1(tcr)	(((tcr) >> 30) & 3)
#define ARM64_TCR_IPS_52(tcr)	((((tcr) >> 32) & 7) == 6)
#define ARM64_TCR_DS		BIT_ULL(59)
#define ARM64_PTE_VALID		BIT_ULL(0)
#define ARM64_PTE_TABLE		BIT_ULL(1)
#define ARM64_PTE_RDONLY	BIT_ULL(7)
#define ARM64_PTE_PXN		BIT_ULL(53)

#define RISCV_SATP_SV39		8
#define RISCV_SATP_SV57		10
#define RISCV_PTE_VALID		BIT_ULL(0)
#define RISCV_PTE_READ		BIT_ULL(1)
#define RISCV_PTE_WRITE		BIT_ULL(2)
#define RISCV_PTE_EXEC		BIT_ULL(3)
#define RISCV_PTE_NAPOT		BIT_ULL(63)
#define RISCV_PPN		GENMASK_ULL(43, 0)

enum entry_kind { ENTRY_NONE, ENTRY_TABLE, ENTRY_LEAF };

/* How many a sample must have. Any later ones are optional. */
unsigned int guest_arch__nr_regs(enum guest_arch arch)
{
	static const unsigned int nr[] = {
		[GUEST_ARCH_X86]	= PERF_GUEST_X86_MAX,
		[GUEST_ARCH_ARM64]	= PERF_GUEST_ARM64_MAX,
		[GUEST_ARCH_RISCV]	= PERF_GUEST_RISCV_STVEC + 1,
	};

	return nr[arch];
}

/* The two tables of a pair point to the same ones for user space. */
static bool x86_is_pti_pair(struct guest_mem *mem, u64 user_root)
{
	u64 user[256], kernel[256], any = 0;

	if (!guest_mem__read(mem, user_root, user, sizeof(user)) ||
	    !guest_mem__read(mem, user_root - X86_PTI_USER, kernel, sizeof(kernel)))
		return false;

	for (size_t i = 0; i < ARRAY_SIZE(user); i++) {
		if ((user[i] ^ kernel[i]) & X86_PTE_ADDR)
			return false;
		any |= user[i];
	}
	return any & X86_PTE_PRESENT;
}

static bool x86_init(struct guest_space *space, const u64 *regs)
{
	if (!(regs[PERF_GUEST_X86_CR0] & X86_CR0_PG) || !(regs[PERF_GUEST_X86_EFER] & X86_EFER_LMA))
		return false;

	space->root = regs[PERF_GUEST_X86_CR3] & X86_PTE_ADDR;
	if (space->root & X86_PTI_USER && x86_is_pti_pair(space->mem, space->root))
		space->root -= X86_PTI_USER;

	space->root_shift = regs[PERF_GUEST_X86_CR4] & X86_CR4_LA57 ? 48 : 39;
	space->bits = space->root_shift + 9;
	return true;
}

static bool arm64_init(struct guest_space *space, const u64 *regs)
{
	static const u8 granule_shifts[] = { 0, 14, 12, 16 };
	u64 ttbr = regs[PERF_GUEST_ARM64_TTBR1_EL1], tcr = regs[PERF_GUEST_ARM64_TCR_EL1];
	u64 sctlr = regs[PERF_GUEST_ARM64_SCTLR_EL1];
	unsigned int shift = granule_shifts[ARM64_TCR_TG1(tcr)];
	unsigned int bits = 64 - ARM64_TCR_T1SZ(tcr);

	if (!(sctlr & ARM64_SCTLR_M) || sctlr & ARM64_SCTLR_EE || !shift || bits < 36 || bits > 52)
		return false;

	space->bits = bits;
	space->page_shift = shift;
	space->root_shift = bits - 1 - (bits - 1 - shift) % (shift - 3);
	space->wide = shift == 16 ? ARM64_TCR_IPS_52(tcr) : tcr & ARM64_TCR_DS;
	space->root = ttbr & GENMASK_ULL(47, 4);
	if (space->wide)
		space->root = (ttbr & GENMASK_ULL(47, 6)) | (ttbr & GENMASK_ULL(5, 2)) << 46;
	return true;
}

static bool riscv_init(struct guest_space *space, const u64 *regs)
{
	u64 satp = regs[PERF_GUEST_RISCV_SATP];
	unsigned int mode = satp >> 60;

	if (mode < RISCV_SATP_SV39 || mode > RISCV_SATP_SV57)
		return false;

	space->root = (satp & RISCV_PPN) << 12;
	space->root_shift = 30 + 9 * (mode - RISCV_SATP_SV39);
	space->bits = space->root_shift + 9;
	return true;
}

/* From a sample's registers. Fails if the vCPU had no 64-bit paging on. */
bool guest_space__init(struct guest_space *space, struct guest_mem *mem, enum guest_arch arch,
		       const u64 *regs)
{
	*space = (struct guest_space){ .mem = mem, .arch = arch, .page_shift = 12 };

	if (arch == GUEST_ARCH_X86)
		return x86_init(space, regs);
	return arch == GUEST_ARCH_ARM64 ? arm64_init(space, regs) : riscv_init(space, regs);
}

static enum entry_kind x86_decode(u64 pte, unsigned int shift, struct guest_page *page)
{
	if (!(pte & X86_PTE_PRESENT))
		return ENTRY_NONE;

	page->gpa = pte & X86_PTE_ADDR;
	page->writable &= !!(pte & X86_PTE_WRITE);
	page->executable &= !(pte & X86_PTE_NX);
	return shift == 12 || pte & X86_PTE_LARGE ? ENTRY_LEAF : ENTRY_TABLE;
}

static enum entry_kind arm64_decode(const struct guest_space *space, u64 pte, unsigned int shift,
				    struct guest_page *page)
{
	bool last = shift == space->page_shift;

	if (!(pte & ARM64_PTE_VALID) || (last && !(pte & ARM64_PTE_TABLE)))
		return ENTRY_NONE;

	page->gpa = pte & GENMASK_ULL(47, 12) & -BIT_ULL(space->page_shift);
	if (space->wide && space->page_shift == 16)
		page->gpa |= (pte & GENMASK_ULL(15, 12)) << 36;
	else if (space->wide)
		page->gpa |= (pte & GENMASK_ULL(49, 48)) | (pte & GENMASK_ULL(9, 8)) << 42;

	page->writable = !(pte & ARM64_PTE_RDONLY);
	page->executable = !(pte & ARM64_PTE_PXN);
	return last || !(pte & ARM64_PTE_TABLE) ? ENTRY_LEAF : ENTRY_TABLE;
}

static enum entry_kind riscv_decode(u64 pte, u64 addr, struct guest_page *page)
{
	if (!(pte & RISCV_PTE_VALID))
		return ENTRY_NONE;

	page->gpa = (pte >> 10 & RISCV_PPN) << 12;
	if (!(pte & (RISCV_PTE_READ | RISCV_PTE_EXEC)))
		return ENTRY_TABLE;

	/* Sixteen entries that map 64 KiB together all hold the same address. */
	if (pte & RISCV_PTE_NAPOT)
		page->gpa = (page->gpa & ~GENMASK_ULL(15, 12)) | (addr & GENMASK_ULL(15, 12));

	page->writable = pte & RISCV_PTE_WRITE;
	page->executable = pte & RISCV_PTE_EXEC;
	return ENTRY_LEAF;
}

static enum entry_kind decode(const struct guest_space *space, u64 pte, u64 addr,
			      unsigned int shift, struct guest_page *page)
{
	if (space->arch == GUEST_ARCH_X86)
		return x86_decode(pte, shift, page);
	if (space->arch == GUEST_ARCH_ARM64)
		return arm64_decode(space, pte, shift, page);
	return riscv_decode(pte, addr, page);
}

/* Whether @addr is mapped. Sets @page->size either way. */
bool guest_space__translate(const struct guest_space *space, u64 addr, struct guest_page *page)
{
	unsigned int above = space->bits, shift = space->root_shift;
	u64 lowest = -BIT_ULL(space->bits - (space->arch != GUEST_ARCH_ARM64));

	*page = (struct guest_page){ space->root, lowest - addr, true, true };
	if (addr < lowest)
		return false;

	for (; shift >= space->page_shift; above = shift, shift -= space->page_shift - 3) {
		u64 index = addr % BIT_ULL(above) >> shift, offset = addr % BIT_ULL(shift);
		enum entry_kind kind = ENTRY_NONE;
		u64 pte;

		page->size = BIT_ULL(shift) - offset;
		if (guest_mem__read(space->mem, page->gpa + index * sizeof(pte), &pte, sizeof(pte)))
			kind = decode(space, pte, addr, shift, page);

		if (kind != ENTRY_TABLE) {
			page->gpa = (page->gpa & -BIT_ULL(shift)) + offset;
			return kind == ENTRY_LEAF;
		}
	}
	return false;
}

bool guest_space__read(const struct guest_space *space, u64 addr, void *buf, size_t size)
{
	while (size) {
		struct guest_page page;
		size_t part;

		if (!guest_space__translate(space, addr, &page))
			return false;

		part = min_t(u64, size, page.size);
		if (!guest_mem__read(space->mem, page.gpa, buf, part))
			return false;

		addr += part;
		buf += part;
		size -= part;
	}
	return true;
}

/* A copy of @size bytes, which the guest chose and so must be within @limit. */
void *guest_space__dup(const struct guest_space *space, u64 addr, u64 size, u64 limit)
{
	void *buf = size && size <= limit && size <= space->mem->budget ? malloc(size) : NULL;

	space->mem->bytes_copied += buf ? size : 0;
	if (buf && guest_space__read(space, addr, buf, size))
		return buf;

	free(buf);
	return NULL;
}
