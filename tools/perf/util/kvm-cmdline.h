/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KVM_CMDLINE_H
#define __PERF_KVM_CMDLINE_H

#include <stdbool.h>

struct option;

int kvm_cmdline__workload(int argc, const char **argv, const struct option *options,
			  const struct option *kvm_options, const char * const *usage);
int kvm_cmdline__take_options(int argc, const char **argv, int end,
			      const struct option *kvm_options, const char * const *usage);
bool kvm_cmdline__has_input(int argc, const char **argv);

const char *kvm_file__output(void);
const char *kvm_file__input(bool sides_given);

#endif /* __PERF_KVM_CMDLINE_H */
