/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_WATCH_H
#define __PERF_GUEST_WATCH_H

#include <linux/types.h>
#include <stdbool.h>

#include "guest-linux/memory.h"
#include "guest-linux/paging.h"
#include "guest-linux/task.h"

struct evlist;
struct guest_kernel;
struct intlist;
struct perf_env;
struct perf_sample;

/**
 * struct guest_watch - Follows the kernel of one running VM.
 * @env: Receives its images.
 * @evlist: The events that are to read its tasks.
 * @arch: Its architecture.
 * @mem: Its RAM.
 * @kernel: The boot that was found last, or NULL.
 * @boots: How many were found. The cookie of the reads.
 * @old_mark: What the kernel-mode reads of the boot before began with.
 * @serial: Of its latest image, which may be of an earlier boot.
 * @stored: What its images have cost, in bytes.
 * @now: The time of this round of samples, in milliseconds.
 * @verified: The last round in which @kernel was compared with a paging root.
 * @next_attempt: No kernel is looked for until then.
 * @spare_attempts: Except this often, from other roots than @missed_root.
 * @missed_root: Where the last attempt failed.
 * @costly_misses: Attempts in a row that read much and found nothing.
 * @searched: The pages that attempts have read since a kernel was last found, or NULL.
 * @tasks: As other samples had them, by a hash of their addresses.
 * @first_seen: When its first sample was looked at, or zero.
 * @why: What was in the way.
 * @replaced: When @mem last came to be another VM's.
 * @shared: Whether the process has several VMs, which samples do not tell apart.
 * @told: Whether the user has had this VM's one line.
 */
struct guest_watch {
	struct perf_env *env;
	struct evlist *evlist;
	enum guest_arch arch;
	struct guest_mem mem;
	struct guest_kernel *kernel;
	u32 boots, serial;
	u64 old_mark, stored;
	u64 now, verified, next_attempt, first_seen;
	u64 missed_root;
	unsigned int spare_attempts, costly_misses;
	struct intlist *searched;
	struct guest_linux_task tasks[256];
	const char *why;
	u64 replaced;
	bool shared, told;
};

u64 guest_watch__clock(void);
void guest_watch__add_slots(struct guest_watch *vm, const struct perf_guest_memslots *record);
bool guest_watch__identify(struct guest_watch *vm, const struct perf_sample *sample, u64 now,
			   struct guest_linux_task *task);
bool guest_watch__owner(struct guest_watch *vm, const u64 *ips, u32 nr,
			struct guest_linux_task *task);
u32 guest_watch__publish(struct guest_watch *vm, const u64 *ips, u32 nr);
void guest_watch__explain(struct guest_watch *vm);
bool guest_watch__is_gone(const struct guest_watch *vm);
void guest_watch__exit(struct guest_watch *vm);

#endif /* __PERF_GUEST_WATCH_H */
