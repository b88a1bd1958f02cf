// SPDX-License-Identifier: GPL-2.0
/* Print and sort samples by their VM, vCPU and guest task. */
#include "guest-view.h"

#include <stdlib.h>
#include <string.h>

#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "guest-vm.h"
#include "hist.h"
#include "machine.h"
#include "printable.h"
#include "sample.h"
#include "session.h"
#include "sort.h"
#include "strlist.h"
#include "thread.h"

#define COMM_LEN	64

static struct machines *machines_of(const struct perf_sample *sample)
{
	struct perf_session *session = NULL;

	if (sample->evsel && sample->evsel->evlist)
		session = evlist__session(sample->evsel->evlist);
	return session ? &session->machines : NULL;
}

/* A guest's side band has only a machine_pid. */
static pid_t vm_of(const struct perf_sample *sample)
{
	return sample->vm_pid ?: sample->machine_pid;
}

static const char *vm_name(struct machines *machines, pid_t pid)
{
	return perf_env__vm_name(perf_session__env(machines->session), pid);
}

/* The name of the sample's guest task, or NULL if there is no such task. */
static const char *task_comm(const struct perf_sample *sample, char *comm)
{
	struct machines *machines = machines_of(sample);
	struct thread *thread = NULL;
	struct machine *guest;

	if (!machines || !sample->vm_pid || sample->guest_tid == (u32)-1)
		return NULL;

	guest = machines__find(machines, sample->vm_pid);
	if (guest)
		thread = machine__find_thread(guest, sample->guest_pid, sample->guest_tid);

	if (thread)
		scnprintf(comm, COMM_LEN, "%s", thread__comm_str(thread));
	else
		scnprintf(comm, COMM_LEN, ":%d", sample->guest_tid);
	thread__put(thread);
	return make_printable(comm);
}

int perf_sample__fprintf_vm(const struct perf_sample *sample, FILE *fp)
{
	struct machines *machines = machines_of(sample);

	if (!machines || !vm_of(sample))
		return 0;
	return fprintf(fp, "VM:%s ", vm_name(machines, vm_of(sample)));
}

int perf_sample__fprintf_vcpu(const struct perf_sample *sample, FILE *fp)
{
	if (!vm_of(sample) || sample->vcpu == (u32)-1)
		return 0;
	return fprintf(fp, "VCPU:%03d ", sample->vcpu);
}

int perf_sample__fprintf_guest_task(const struct perf_sample *sample, FILE *fp)
{
	char comm[COMM_LEN];

	if (!task_comm(sample, comm))
		return 0;
	return fprintf(fp, "TASK:%s:%d/%d ", comm, sample->guest_pid, sample->guest_tid);
}

/* One copy of each task's label, which outlives the task. */
static const char *task_label(const struct perf_sample *sample)
{
	static struct strlist *labels;
	char comm[COMM_LEN], label[COMM_LEN + 16];
	struct str_node *node;

	if (!task_comm(sample, comm))
		return NULL;

	if (!labels)
		labels = strlist__new(NULL, NULL);
	if (!labels)
		return NULL;

	scnprintf(label, sizeof(label), "%7d:%s", sample->guest_tid, comm);
	node = strlist__find(labels, label);
	if (!node && !strlist__add(labels, label))
		node = strlist__find(labels, label);
	return node ? node->s : NULL;
}

void hist_entry__set_guest(struct hist_entry *he, const struct perf_sample *sample)
{
	struct machines *machines = sample->vm_pid ? machines_of(sample) : NULL;

	/* Each frame makes a hist entry, so look up only what a column will show. */
	if (!machines || !hists__has(he->hists, guest))
		return;

	he->guest.vm_pid = sample->vm_pid;
	he->guest.vm = vm_name(machines, sample->vm_pid);
	he->guest.vcpu = sample->vcpu;
	he->guest.task = task_label(sample);
}

static int print_column(const char *text, char *bf, size_t size, unsigned int width)
{
	return repsep_snprintf(bf, size, "%-*.*s", width, width, text ?: "-");
}

static int64_t sort__vm_cmp(struct hist_entry *left, struct hist_entry *right)
{
	return (int64_t)right->guest.vm_pid - left->guest.vm_pid;
}

static int hist_entry__vm_snprintf(struct hist_entry *he, char *bf, size_t size, unsigned int width)
{
	return print_column(he->guest.vm, bf, size, width);
}

struct sort_entry sort_vm = {
	.se_header	= "VM",
	.se_cmp		= sort__vm_cmp,
	.se_snprintf	= hist_entry__vm_snprintf,
	.se_width_idx	= HISTC_VM,
};

static int hist_entry__vcpu(const struct hist_entry *he)
{
	return he->guest.vm_pid ? he->guest.vcpu : -1;
}

static int64_t sort__vcpu_cmp(struct hist_entry *left, struct hist_entry *right)
{
	return (int64_t)hist_entry__vcpu(right) - hist_entry__vcpu(left);
}

static int hist_entry__vcpu_snprintf(struct hist_entry *he, char *bf, size_t size,
				     unsigned int width)
{
	if (hist_entry__vcpu(he) < 0)
		return repsep_snprintf(bf, size, "%*s", width, "-");
	return repsep_snprintf(bf, size, "%*d", width, hist_entry__vcpu(he));
}

struct sort_entry sort_vcpu = {
	.se_header	= "vCPU",
	.se_cmp		= sort__vcpu_cmp,
	.se_snprintf	= hist_entry__vcpu_snprintf,
	.se_width_idx	= HISTC_VCPU,
};

/* Tasks of different VMs differ, whatever their ids and names. */
static int64_t sort__guest_task_cmp(struct hist_entry *left, struct hist_entry *right)
{
	if (!left->guest.task || !right->guest.task)
		return !!right->guest.task - !!left->guest.task;
	return sort__vm_cmp(left, right) ?: strcmp(right->guest.task, left->guest.task);
}

static int hist_entry__guest_task_snprintf(struct hist_entry *he, char *bf, size_t size,
					   unsigned int width)
{
	return print_column(he->guest.task, bf, size, width);
}

struct sort_entry sort_guest_task = {
	.se_header	= "Guest task",
	.se_cmp		= sort__guest_task_cmp,
	.se_snprintf	= hist_entry__guest_task_snprintf,
	.se_width_idx	= HISTC_GUEST_TASK,
};
