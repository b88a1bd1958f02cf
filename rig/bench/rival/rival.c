// SPDX-License-Identifier: GPL-2.0
/*
 * The rival in the kernel, after the design proposed in 2023: a whole
 * translation for each word of each frame record. While loaded, it takes the
 * place of KVM's unwinder.
 *
 * Nothing else is held against it. It is inlined, knows one paging mode, and
 * neither locks the memslots nor checks for device memory, so it is fit for the
 * benchmark's guest and for no other.
 */
#include <linux/kvm_host.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/uaccess.h>

#include "pte.h"

#define LEVELS	4

static unsigned long callbacks;
module_param(callbacks, ulong, 0);
MODULE_PARM_DESC(callbacks, "The address of kvm_guest_cbs");

static bool walk = true;
module_param(walk, bool, 0644);
MODULE_PARM_DESC(walk, "Off leaves the cost of a callchain without any unwinding");

static struct perf_guest_info_callbacks rival_callbacks;

static void get_regs(struct kvm_vcpu *vcpu, u64 *fp, gpa_t *root)
{
#if defined(CONFIG_X86)
	*fp = vcpu->arch.regs[VCPU_REGS_RBP];
	*root = entry_to_gpa(vcpu->arch.cr3);
#elif defined(CONFIG_ARM64)
	*fp = vcpu_gp_regs(vcpu)->regs[29];
	*root = entry_to_gpa(read_sysreg_s(SYS_TTBR0_EL12));
#else
	*fp = vcpu->arch.guest_context.s0;
	*root = (csr_read(CSR_VSATP) & SATP_PPN) << PAGE_SHIFT;
#endif
}

static __always_inline bool read_physical(struct kvm_memslots *slots, gpa_t gpa, u64 *val)
{
	struct kvm_memory_slot *slot = __gfn_to_memslot(slots, gpa_to_gfn(gpa));
	const u64 __user *hva;

	if (!slot)
		return false;

	hva = (void __user *)__gfn_to_hva_memslot(slot, gpa_to_gfn(gpa)) + offset_in_page(gpa);
	scoped_user_read_access(hva, fault)
		unsafe_get_user(*val, hva, fault);
	return true;
fault:
	return false;
}

static __always_inline bool read_virtual(struct kvm_memslots *slots, gpa_t root, gva_t gva,
					 u64 *val)
{
	gpa_t gpa = root;
	int level;
	u64 entry;

#pragma GCC unroll 4
	for (level = LEVELS - 1; level >= 0; level--) {
		if (!read_physical(slots, gpa + level_index(gva, level) * sizeof(entry), &entry) ||
		    !entry_is_valid(entry))
			return false;

		gpa = entry_to_gpa(entry);
		if (!level || entry_is_block(entry))
			break;
	}
	return read_physical(slots, gpa + level_offset(gva, level), val);
}

static void rival_sample(struct perf_guest_sample *sample)
{
	struct perf_callchain_entry_ctx *chain = sample->chain;
	struct kvm_memslots *slots;
	struct kvm_vcpu *vcpu;
	u64 fp, next, ra;
	gpa_t root;

	if (!walk || !chain)
		return;

	/* KVM exports kvm_get_running_vcpu() to its own modules only. */
	vcpu = hlist_entry(current->preempt_notifiers.first, struct kvm_vcpu,
			   preempt_notifier.link);
	slots = rcu_dereference_raw(vcpu->kvm->memslots[0]);
	get_regs(vcpu, &fp, &root);

	pagefault_disable();
	while (fp && read_virtual(slots, root, fp - FRAME_BIAS, &next) &&
	       read_virtual(slots, root, fp - FRAME_BIAS + sizeof(next), &ra) &&
	       !perf_callchain_store(chain, ra))
		fp = next;
	pagefault_enable();
}

static int __init rival_init(void)
{
	struct perf_guest_info_callbacks *kvm_callbacks = (void *)callbacks;

	if (!kvm_callbacks)
		return -EINVAL;

	rival_callbacks = *kvm_callbacks;
	rival_callbacks.sample = rival_sample;
	perf_unregister_guest_info_callbacks(kvm_callbacks);
	perf_register_guest_info_callbacks(&rival_callbacks);
	return 0;
}
module_init(rival_init);

static void __exit rival_exit(void)
{
	perf_unregister_guest_info_callbacks(&rival_callbacks);
	perf_register_guest_info_callbacks((void *)callbacks);
}
module_exit(rival_exit);

MODULE_DESCRIPTION("A guest unwinder that translates each word");
MODULE_LICENSE("GPL");
