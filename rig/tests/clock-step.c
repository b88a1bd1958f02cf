// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into an x86 VMM, this moves each vCPU's TSC offset by the ticks in
 * the file $TSC_STEP, as a restore would. QEMU cannot restore a guest that
 * has a folder of the host mounted.
 */
#include <err.h>
#include <linux/kvm.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void step(int vcpu)
{
	static __thread long long applied;
	FILE *file = fopen(getenv("TSC_STEP"), "r");
	long long wanted = applied;
	__u64 offset;
	struct kvm_device_attr attr = {
		.group = KVM_VCPU_TSC_CTRL,
		.attr = KVM_VCPU_TSC_OFFSET,
		.addr = (unsigned long)&offset,
	};

	if (!file)
		return;

	if (fscanf(file, "%lld", &wanted) == 1 && wanted != applied) {
		if (syscall(SYS_ioctl, vcpu, KVM_GET_DEVICE_ATTR, &attr))
			err(1, "get the TSC offset");
		offset += wanted - applied;
		if (syscall(SYS_ioctl, vcpu, KVM_SET_DEVICE_ATTR, &attr))
			err(1, "set the TSC offset");
		applied = wanted;
	}
	fclose(file);
}

int ioctl(int fd, unsigned long request, void *arg)
{
	static __thread int interrupted;
	int ret;

	/* QEMU pauses a vCPU with a signal. */
	if (request == KVM_RUN && interrupted)
		step(fd);

	ret = syscall(SYS_ioctl, fd, request, arg);
	if (request == KVM_RUN)
		interrupted = ret < 0;
	return ret;
}
