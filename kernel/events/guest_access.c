// SPDX-License-Identifier: GPL-2.0
/* Who may look into guests, and whether anybody does. */
#include <linux/capability.h>
#include <linux/kvm_types.h>
#include <linux/mm.h>
#include <linux/security.h>
#include <linux/sysctl.h>

#include "guest.h"

DEFINE_STATIC_KEY_FALSE(perf_guest_events);
EXPORT_SYMBOL_FOR_KVM(perf_guest_events);

static bool is_stack_size(u16 size)
{
	if (size & PERF_GUEST_STACK_ALIGNED) {
		size &= ~PERF_GUEST_STACK_ALIGNED;
		if (!is_power_of_2(size))
			return false;
	}

	return size <= PERF_GUEST_STACK_MAX && IS_ALIGNED(size, sizeof(u64));
}

int perf_guest_check_attr(const struct perf_event_attr *attr)
{
	if (has_guest_attr(attr) && !IS_ENABLED(CONFIG_KVM_GUEST_PROFILING))
		return -EINVAL;

	if (attr->sample_type & PERF_SAMPLE_GUEST_STACK) {
		if (!is_stack_size(attr->sample_stack_guest))
			return -EINVAL;
	} else if (attr->sample_stack_guest) {
		return -EINVAL;
	}

	if (attr->sample_type & PERF_SAMPLE_GUEST_STATE || attr->guest_memslots) {
		int err;

		if (!perfmon_capable())
			return -EACCES;

		err = security_locked_down(LOCKDOWN_PERF);
		if (err)
			return err;
	}

	/* A guest's addresses give its KASLR away, as the host's would. */
	return has_guest_attr(attr) ? perf_allow_kernel() : 0;
}

void perf_guest_account_event(struct perf_event *event)
{
	if (has_guest_attr(&event->attr))
		static_branch_inc(&perf_guest_events);
}

void perf_guest_unaccount_event(struct perf_event *event)
{
	if (has_guest_attr(&event->attr))
		static_branch_dec(&perf_guest_events);
}

static int sysctl_guest_introspection __read_mostly = 1;

/* For the guest that the current thread runs. */
bool perf_guest_introspection_allowed(void)
{
	struct mm_struct *mm = current->mm;

	return READ_ONCE(sysctl_guest_introspection) &&
	       !(mm && mm_flags_test(MMF_NO_GUEST_INTROSPECTION, mm));
}
EXPORT_SYMBOL_FOR_KVM(perf_guest_introspection_allowed);

static const struct ctl_table guest_sysctl_table[] = {
	{
		.procname	= "perf_event_guest_introspection",
		.data		= &sysctl_guest_introspection,
		.maxlen		= sizeof(sysctl_guest_introspection),
		.mode		= 0644,
		.proc_handler	= proc_dointvec_minmax,
		.extra1		= SYSCTL_ZERO,
		.extra2		= SYSCTL_ONE,
	},
};

static int __init init_guest_sysctls(void)
{
	if (IS_ENABLED(CONFIG_KVM_GUEST_PROFILING))
		register_sysctl_init("kernel", guest_sysctl_table);
	return 0;
}
core_initcall(init_guest_sysctls);

int perf_guest_set_introspection(struct mm_struct *mm, bool allow)
{
	if (allow)
		return mm_flags_test(MMF_NO_GUEST_INTROSPECTION, mm) ? -EPERM : 0;

	mm_flags_set(MMF_NO_GUEST_INTROSPECTION, mm);
	return 0;
}
