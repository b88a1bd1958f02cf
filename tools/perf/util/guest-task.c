// SPDX-License-Identifier: GPL-2.0
/*
 * Follow which vCPU is on which host CPU, and which guest task is on which
 * vCPU, to tell whose each sample is.
 *
 * This leaves machine::current_tid to the trace decoders, which move it in
 * step with their traces.
 */
#include "guest-task.h"

#include <errno.h>
#include <linux/kernel.h>
#include <linux/unaligned.h>
#include <string.h>

#include "event.h"
#include "guest-image.h"
#include "guest-resolve.h"
#include "guest-vcpu.h"
#include "machine.h"
#include "maps.h"
#include "printable.h"
#include "sample.h"
#include "session.h"
#include "symbol_conf.h"
#include "thread.h"
#include "tool.h"

/* The recording holds the guest's own side band for this vCPU. */
int machines__merge_vcpu(struct machines *machines, pid_t vm_pid, int idx, pid_t tid)
{
	struct vcpu_info *vcpu = machines__add_vcpu(machines, vm_pid, idx, tid);

	if (!vcpu)
		return -EINVAL;

	vcpu->vm->merged = true;
	return 0;
}

/* Who runs after a context switch record. Only one for a whole CPU knows who is next. */
static void switch_target(const union perf_event *event, const struct perf_sample *sample,
			  pid_t *pid, pid_t *tid)
{
	if (!(event->header.misc & PERF_RECORD_MISC_SWITCH_OUT)) {
		*pid = sample->pid;
		*tid = sample->tid;
	} else if (event->header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
		*pid = event->context_switch.next_prev_pid;
		*tid = event->context_switch.next_prev_tid;
	} else {
		*pid = -1;
		*tid = -1;
	}
}

static void track_guest(struct vcpu_info *vcpu, const union perf_event *event,
			const struct perf_sample *sample)
{
	switch (event->header.type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		switch_target(event, sample, &vcpu->guest_pid, &vcpu->guest_tid);
		break;
	case PERF_RECORD_LOST:
		vcpu->guest_pid = -1;
		vcpu->guest_tid = -1;
		break;
	default:
		break;
	}
}

static int track_host(struct machines *machines, const union perf_event *event,
		      const struct perf_sample *sample)
{
	pid_t pid, tid;

	switch (event->header.type) {
	case PERF_RECORD_GUEST_VCPU:
		tid = event->guest_vcpu.tid;
		return machines__announce_vcpu(machines, &event->guest_vcpu, sample->time) ?:
		       machines__place_vcpu(machines, sample->cpu,
					    machines__thread_vcpu(machines, tid));
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		switch_target(event, sample, &pid, &tid);
		return machines__place_vcpu(machines, sample->cpu,
					    machines__thread_vcpu(machines, tid));
	case PERF_RECORD_LOST:
		return machines__place_vcpu(machines, sample->cpu, NULL);
	case PERF_RECORD_EXIT:
		machines__end_vcpu_thread(machines, event->fork.tid);
		return 0;
	default:
		return 0;
	}
}

/* To be given all side-band records, in order of time. */
int machines__track_guests(struct machines *machines, const union perf_event *event,
			   const struct perf_sample *sample)
{
	struct vcpu_info *vcpu;

	if (!sample->machine_pid)
		return track_host(machines, event, sample);

	vcpu = machines__find_vcpu(machines, sample->machine_pid, sample->vcpu);
	if (vcpu)
		track_guest(vcpu, event, sample);
	return 0;
}

/* No record does that. */
static void name_idle_task(struct machines *machines, pid_t vm_pid)
{
	struct machine *guest = machines__find_guest(machines, vm_pid);
	struct thread *idle = guest ? machine__find_thread(guest, 0, 0) : NULL;

	if (guest && (!idle || !thread__comm_set(idle)))
		thread__put(machine__idle_thread(guest));
	thread__put(idle);
}

/*
 * Name the guest's task in an attributed sample. One from guest mode then looks
 * as if the guest had taken it, so that it resolves in that task's maps.
 */
static void perf_sample__set_guest_task(struct machines *machines, struct perf_sample *sample,
					pid_t pid, pid_t tid)
{
	const struct perf_tool *tool = machines->session ? machines->session->tool : NULL;

	sample->guest_pid = pid;
	sample->guest_tid = tid;

	if (!tid)
		name_idle_task(machines, sample->vm_pid);

	if (tid == -1 || !cpumode__is_guest(sample->cpumode) || symbol_conf.guest_code ||
	    (tool && tool->verbatim))
		return;

	sample->machine_pid = sample->vm_pid;
	sample->pid = pid;
	sample->tid = tid;
}

static struct vcpu_info *find_vcpu(struct machines *machines, const struct perf_sample *sample)
{
	if (sample->guest_info.flags & PERF_GUEST_VALID)
		return machines__find_vcpu(machines, sample->pid, sample->guest_info.vcpu_idx);
	if (sample->tid == (u32)-1)
		return machines__cpu_vcpu(machines, sample->cpu);
	return machines__thread_vcpu(machines, sample->tid);
}

/* For an attributed sample whose task the guest's own records have not told. */
static void name_from_note(struct machines *machines, struct perf_sample *sample)
{
	const u64 *note = sample->guest_reads.values;
	char comm[2 * sizeof(u64) + 1] = "";
	struct machine *machine;
	struct thread *thread;
	pid_t pid, tid;

	if (!guest_note__serial(sample) || sample->guest_reads.nr < GUEST_NOTE_WORDS ||
	    !sample->vm_pid || sample->guest_tid != (u32)-1)
		return;

	pid = note[GUEST_NOTE_PID_TID] >> 32;
	tid = note[GUEST_NOTE_PID_TID];
	put_unaligned_le64(note[GUEST_NOTE_COMM], comm);
	put_unaligned_le64(note[GUEST_NOTE_COMM + 1], comm + sizeof(u64));
	make_printable(comm);

	/* The idle tasks of all CPUs are one thread. */
	machine = tid > 0 && pid > 0 ? machines__find_guest(machines, sample->vm_pid) : NULL;
	thread = machine ? machine__findnew_thread(machine, pid, tid) : NULL;

	/* Nothing announced the exit of the task that had this tid before. */
	if (thread && thread__pid(thread) != pid) {
		machine__remove_thread(machine, thread);
		thread__put(thread);
		thread = machine__findnew_thread(machine, pid, tid);
	}

	if (thread && (!thread__comm_set(thread) || strcmp(thread__comm_str(thread), comm)))
		thread__set_comm(thread, comm, sample->time);

	if (thread || (!pid && !tid))
		perf_sample__set_guest_task(machines, sample, pid, tid);
	thread__put(thread);
}

/* Set the VM, vCPU and guest task of @sample, from the side band so far. */
void machines__attribute_sample(struct machines *machines, struct perf_sample *sample)
{
	struct vcpu_info *vcpu;

	/* The guest took it, or a trace decoder knew the task. */
	if (sample->machine_pid) {
		sample->vm_pid = sample->machine_pid;
		perf_sample__set_guest_task(machines, sample, sample->pid, sample->tid);
		return;
	}

	vcpu = find_vcpu(machines, sample);
	sample->guest_pid = -1;
	sample->guest_tid = -1;

	if (!vcpu) {
		bool valid = sample->guest_info.flags & PERF_GUEST_VALID;
		bool in_guest = cpumode__is_guest(sample->cpumode) && (pid_t)sample->pid > 0;

		sample->vm_pid = in_guest ? sample->pid : 0;
		sample->vcpu = valid ? sample->guest_info.vcpu_idx : (u32)-1;
		name_from_note(machines, sample);
		return;
	}

	sample->vm_pid = vcpu->vm->pid;
	sample->vcpu = vcpu->idx;

	/* The addresses of the guest's own guest are not those of its task. */
	if (!guest_sample__is_nested(sample))
		perf_sample__set_guest_task(machines, sample, vcpu->guest_pid, vcpu->guest_tid);
	name_from_note(machines, sample);
}

/*
 * Get the thread that @sample resolves in. If the guest's task is unknown, the
 * sample has the ids of the vCPU's thread, which a merged guest may use as well.
 */
struct thread *machine__sample_thread(struct machine *machine, const struct perf_sample *sample)
{
	struct vcpu_info *vcpu = NULL;

	if (!machine__is_host(machine) && !sample->machine_pid && sample->vm_pid)
		vcpu = machines__find_vcpu(machine->machines, sample->vm_pid, sample->vcpu);
	if (!vcpu || !vcpu->vm->merged)
		return machine__findnew_thread(machine, sample->pid, sample->tid);

	if (!vcpu->standin || thread__tid(vcpu->standin) != (pid_t)sample->tid) {
		struct thread *thread = thread__new(sample->pid, sample->tid);

		if (thread)
			thread__set_maps(thread, maps__new(machine));
		if (!thread || !thread__maps(thread)) {
			thread__put(thread);
			return NULL;
		}
		thread__put(vcpu->standin);
		vcpu->standin = thread;
	}
	return thread__get(vcpu->standin);
}
