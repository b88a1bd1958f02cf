/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_MODULES_H
#define __PERF_GUEST_LINUX_MODULES_H

#include <linux/types.h>

struct guest_kernel;
struct guest_text;

struct guest_text *guest_modules__find(struct guest_kernel *kernel, u64 addr);
void guest_modules__exit(struct guest_kernel *kernel);

#endif /* __PERF_GUEST_LINUX_MODULES_H */
