// SPDX-License-Identifier: GPL-2.0
/* An event's PERF_EVENT_IOC_SET_GUEST_READS, for each process that runs guests. */
#include <linux/cleanup.h>
#include <linux/hashtable.h>
#include <linux/ptrace.h>
#include <linux/sched/mm.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "guest.h"

#define MAX_PROCESSES	4096

#ifndef PERF_ARCH_GUEST_REGS
#define PERF_ARCH_GUEST_REGS	0
#endif

struct perf_guest_read_table {
	DECLARE_HASHTABLE(processes, 6);
};

struct process_reads {
	struct hlist_node node;
	/* What the ptrace check was made for; the pid may outlive it. */
	struct mm_struct *mm;
	struct perf_guest_reads reads;
	struct rcu_head rcu;
};

/* Serializes changes to all tables. */
static DEFINE_MUTEX(reads_mutex);

/* Called from the sample's interrupt, which holds off RCU. */
const struct perf_guest_reads *perf_guest_find_reads(struct perf_event *event)
{
	struct perf_guest_read_table *table;
	struct process_reads *process;

	table = rcu_dereference_sched((event->parent ?: event)->guest_reads);
	if (!table)
		return NULL;

	hash_for_each_possible_rcu(table->processes, process, node,
				   (unsigned long)current->mm,
				   rcu_read_lock_sched_held()) {
		if (process->mm == current->mm)
			return &process->reads;
	}

	return NULL;
}

static bool valid_reads(const struct perf_guest_read *reads, unsigned int nr)
{
	if (nr > PERF_GUEST_READS_MAX)
		return false;

	for (unsigned int i = 0; i < nr; i++) {
		const unsigned int indexes[] = {
			[PERF_GUEST_BASE_NONE]	= 1,
			[PERF_GUEST_BASE_REG]	= PERF_ARCH_GUEST_REGS,
			[PERF_GUEST_BASE_READ]	= i,
		};

		if (reads[i].base >= ARRAY_SIZE(indexes) ||
		    reads[i].index >= indexes[reads[i].base])
			return false;
	}

	return true;
}

static void remove_process(struct process_reads *process)
{
	hash_del_rcu(&process->node);
	mmdrop(process->mm);
	kfree_rcu(process, rcu);
}

static int set_reads(struct perf_event *event, struct mm_struct *mm,
		     const struct perf_guest_reads *reads)
{
	struct process_reads *process, *old = NULL;
	struct perf_guest_read_table *table;
	unsigned int bucket, others = 0;
	struct hlist_node *next;

	guard(mutex)(&reads_mutex);

	table = rcu_dereference_protected(event->guest_reads, lockdep_is_held(&reads_mutex));
	if (!table) {
		table = kzalloc_obj(*table, GFP_KERNEL_ACCOUNT);
		if (!table)
			return -ENOMEM;
		rcu_assign_pointer(event->guest_reads, table);
	}

	hash_for_each_safe(table->processes, bucket, next, process, node) {
		if (process->mm == mm)
			old = process;
		else if (atomic_read(&process->mm->mm_users))
			others++;
		else
			remove_process(process);
	}

	if (reads->nr_kernel || reads->nr_user) {
		if (others >= MAX_PROCESSES)
			return -ENOSPC;

		process = kmalloc_obj(*process, GFP_KERNEL_ACCOUNT);
		if (!process)
			return -ENOMEM;

		mmgrab(mm);
		process->mm = mm;
		process->reads = *reads;
		hash_add_rcu(table->processes, &process->node, (unsigned long)mm);
	}

	if (old)
		remove_process(old);

	return 0;
}

/* Takes exec_update_lock, which nests outside of the event's ctx->mutex. */
int perf_guest_set_reads(struct perf_event *event, const void __user *arg)
{
	struct perf_guest_reads reads;
	struct task_struct *task;
	struct mm_struct *mm;
	int err;

	if (READ_ONCE(event->state) <= PERF_EVENT_STATE_REVOKED)
		return -ENODEV;

	if (copy_from_user(&reads, arg, sizeof(reads)))
		return -EFAULT;

	if (!(event->attr.sample_type & PERF_SAMPLE_GUEST_READS) ||
	    !valid_reads(reads.kernel, reads.nr_kernel) ||
	    !valid_reads(reads.user, reads.nr_user))
		return -EINVAL;

	task = find_get_task_by_vpid(reads.pid);
	if (!task)
		return -ESRCH;

	/* The check that process_vm_readv() makes for the same bytes. */
	mm = mm_access(task, PTRACE_MODE_ATTACH_REALCREDS);
	put_task_struct(task);
	if (IS_ERR(mm))
		return PTR_ERR(mm);

	err = set_reads(event, mm, &reads);
	mmput(mm);

	return err;
}

/* The event and its children take no more samples. */
void perf_guest_free_reads(struct perf_event *event)
{
	struct perf_guest_read_table *table = rcu_dereference_protected(event->guest_reads, true);
	struct process_reads *process;
	struct hlist_node *next;
	unsigned int bucket;

	if (!table)
		return;

	hash_for_each_safe(table->processes, bucket, next, process, node)
		remove_process(process);
	kfree(table);
}
