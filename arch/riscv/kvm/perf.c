// SPDX-License-Identifier: GPL-2.0-only
/* Guest profiling on RISC-V. See <linux/kvm_perf_arch.h>. */
#include <linux/kvm_perf_arch.h>

#include <asm/csr.h>
#include <asm/insn.h>
#include <asm/kvm_nacl.h>

unsigned int kvm_arch_perf_flags(struct kvm_vcpu *vcpu)
{
	return 0;
}

static bool user_is_32bit(void)
{
#ifdef CONFIG_64BIT
	return (ncsr_read(CSR_VSSTATUS) & SR_UXL) == SR_UXL_32;
#else
	return false;
#endif
}

/* The VS-level CSRs are live: the copies in guest_csr date from vcpu_put(). */
bool kvm_arch_perf_snapshot(struct kvm_vcpu *vcpu, struct kvm_perf_cpu *cpu)
{
	const struct kvm_cpu_context *context = &vcpu->arch.guest_context;
	bool compat = cpu->user && user_is_32bit();

	cpu->regs[PERF_GUEST_RISCV_RA] = context->ra;
	cpu->regs[PERF_GUEST_RISCV_SATP] = ncsr_read(CSR_VSATP);
	cpu->ip = context->sepc;
	cpu->sp = context->sp;
	cpu->fp = context->s0;
	cpu->word = compat ? 0 : sizeof(long);
	cpu->is_32bit = compat || IS_ENABLED(CONFIG_32BIT);

	return true;
}

void kvm_arch_perf_regs(struct kvm_vcpu *vcpu, struct kvm_perf_cpu *cpu)
{
	const unsigned long *gprs = (unsigned long *)&vcpu->arch.guest_context;

	for (int i = PERF_GUEST_RISCV_RA; i < PERF_GUEST_RISCV_SATP; i++)
		cpu->regs[i] = gprs[i];

	cpu->regs[PERF_GUEST_RISCV_PC] = cpu->ip;
	cpu->regs[PERF_GUEST_RISCV_SSCRATCH] = ncsr_read(CSR_VSSCRATCH);
	cpu->regs[PERF_GUEST_RISCV_STVEC] = ncsr_read(CSR_VSTVEC);
	cpu->regs[PERF_GUEST_RISCV_SEPC] = ncsr_read(CSR_VSEPC);
}

bool kvm_arch_perf_paging(const struct kvm_perf_cpu *cpu, gva_t gva, u64 root,
			  struct kvm_perf_paging *paging)
{
	unsigned long satp = root ?: cpu->regs[PERF_GUEST_RISCV_SATP];
	unsigned long mode = satp >> SATP_MODE_SHIFT << SATP_MODE_SHIFT;

	*paging = (struct kvm_perf_paging){
		.last		= ULONG_MAX,
		.root		= (gpa_t)(satp & SATP_PPN) << PAGE_SHIFT,
		.page_shift	= PAGE_SHIFT,
		.pte_size	= sizeof(long),
	};

	if (!mode)
		return true;

#ifdef CONFIG_64BIT
	if (mode < SATP_MODE_39 || mode > SATP_MODE_57)
		return false;

	/* Each mode after Sv39 adds a level. */
	paging->stride = 9;
	paging->root_shift = 30 + 9 * ((mode - SATP_MODE_39) >> SATP_MODE_SHIFT);
	kvm_perf_select_half(paging, gva);
#else
	paging->stride = 10;
	paging->root_shift = 22;
#endif
	return true;
}

/* Whether the four bytes in @code end with an instruction that sets ra. */
static bool ends_with_call(u32 code)
{
	u32 last = code >> 16;

	if (riscv_insn_is_jal(code) || riscv_insn_is_jalr(code)) {
		if (RV_EXTRACT_RD_REG(code) == PERF_GUEST_RISCV_RA)
			return true;
	}

	return riscv_insn_is_c_jalr(last) || riscv_insn_is_c_jal(last);
}

/*
 * A leaf function may save just its caller's frame pointer, in the slot where
 * others save ra. Code can lie above the stack, so a value that would do for
 * either is a return address only if a call precedes it.
 */
int kvm_arch_perf_leaf(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
		       u64 *fp, u64 *ra)
{
	u64 link = cpu->regs[PERF_GUEST_RISCV_RA];
	u64 slot, code;
	int end;

	/* The frame loop will find what is wrong with this frame. */
	if (!*fp || kvm_perf_read(reader, *fp - sizeof(long), sizeof(long), &slot))
		return 0;

	if (slot == link || slot <= *fp || slot >= PERF_CONTEXT_MAX ||
	    !IS_ALIGNED(slot, sizeof(long)))
		return 0;

	end = kvm_perf_read(reader, slot - sizeof(u32), sizeof(u32), &code);
	if (!end && !ends_with_call(code)) {
		*fp = slot;
		*ra = link;
	}

	return end;
}

void kvm_arch_perf_counter(struct kvm_vcpu *vcpu, struct perf_guest_vcpu *record)
{
	record->offset = vcpu->perf.counter_offset;
	record->mult = 1;
}
