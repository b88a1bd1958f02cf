/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_VM_H
#define __PERF_GUEST_VM_H

#include <stdbool.h>
#include <sys/types.h>

struct perf_env;
struct target;

char *guest_vm__parse_name(const char *cmdline, size_t size);

int guest_vms__watch(void);
bool guest_vms__watching(void);
int guest_vms__set_target(struct target *target, const char *list);

const char *perf_env__vm_name(struct perf_env *env, pid_t pid);
bool perf_env__has_vm(struct perf_env *env, pid_t pid);
bool perf_env__vm_matches(struct perf_env *env, pid_t pid, const char *list);
int perf_env__set_vm_name(struct perf_env *env, pid_t pid, char *name);
int perf_env__for_each_vm(struct perf_env *env,
			  int (*fn)(pid_t pid, const char *name, void *data), void *data);
void perf_env__purge_vms(struct perf_env *env);

#endif /* __PERF_GUEST_VM_H */
