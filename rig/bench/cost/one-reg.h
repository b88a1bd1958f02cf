/* SPDX-License-Identifier: GPL-2.0 */
/* arm64 and riscv have no other way to a register than one call for each. */
#ifndef BENCH_ONE_REG_H
#define BENCH_ONE_REG_H

#include "bench.h"

static inline u64 get_reg(struct vm *vm, u64 id)
{
	u64 value;
	struct kvm_one_reg reg = { id, (u64)&value };

	check(ioctl(vm->vcpu, KVM_GET_ONE_REG, &reg));
	return value;
}

static inline void set_reg(struct vm *vm, u64 id, u64 value)
{
	struct kvm_one_reg reg = { id, (u64)&value };

	check(ioctl(vm->vcpu, KVM_SET_ONE_REG, &reg));
}

#endif
