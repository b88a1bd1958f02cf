// SPDX-License-Identifier: GPL-2.0
/*
 * Stand between the ring buffers and the tool, and turn the raw state in guests'
 * samples into a callchain and a task while the guest is there to explain it.
 * That state can hold a tenant's secrets, so it goes no further unless asked for.
 */
#include "guest-inspect.h"

#include <errno.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <linux/unaligned.h>
#include <linux/zalloc.h>
#include <stdlib.h>
#include <string.h>

#include "callchain.h"
#include "cap.h"
#include "debug.h"
#include "dwarf-regs.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "guest-abi.h"
#include "guest-config.h"
#include "guest-event.h"
#include "guest-filter.h"
#include "guest-image.h"
#include "guest-linux/task.h"
#include "guest-linux/unwind.h"
#include "guest-resolve.h"
#include "guest-scout.h"
#include "guest-vm.h"
#include "guest-watch.h"
#include "header.h"
#include "intlist.h"
#include "mmap.h"
#include "mutex.h"
#include "record.h"
#include "sample.h"
#include "strbuf.h"
#include "target.h"
#include "util.h"

#define FRAMES_MAX		1024
/* Samples with stacks are twenty times the size of others. */
#define BUFFER_BYTES		SZ_2M
/* Long enough for a guest to boot. */
#define LIVE_PATIENCE_MS	10000

/**
 * struct guest_inspect - The guests of one recording.
 * @opts: What the user asked for.
 * @evlist: The events.
 * @env: Receives the images.
 * @arch: This host's, and so its guests'.
 * @lock: For all that follows, as several threads may read buffers.
 * @vms: A struct guest_watch for each VMM's pid.
 * @sent: How many images have gone into the pipe.
 * @filtered: What guest_inspect__filter() returns.
 */
struct guest_inspect {
	struct guest_inspect_opts opts;
	struct evlist *evlist;
	struct perf_env *env;
	enum guest_arch arch;
	struct mutex lock;	/* for the members below */
	struct intlist *vms;
	u32 sent;
	struct strbuf filtered;
};

/* What replaces the raw state of one sample. */
struct digest {
	/* None leaves KVM's callchain. */
	u64 nr_ips;
	u64 ips[1 + FRAMES_MAX + 2];
	struct perf_guest_info info;
	u64 nr_words;
	u64 note[GUEST_NOTE_WORDS];
};

static enum guest_arch host_arch(void)
{
	switch (sizeof(long) == sizeof(u64) && !host_is_bigendian() ? EM_HOST : EM_NONE) {
	case EM_X86_64:
		return GUEST_ARCH_X86;
	case EM_AARCH64:
		return GUEST_ARCH_ARM64;
	case EM_RISCV:
		return GUEST_ARCH_RISCV;
	default:
		return GUEST_ARCH_MAX;
	}
}

static bool evsel__wants_guest(const struct evsel *evsel)
{
	return evsel->core.attr.sample_type & PERF_SAMPLE_GUEST_INFO;
}

static bool may_inspect(const struct guest_inspect_opts *opts, struct evlist *evlist)
{
	struct evsel *evsel;
	bool wanted = false, overwrite = false;
	int err;

	evlist__for_each_entry(evlist, evsel) {
		wanted |= evsel__wants_guest(evsel);
		overwrite |= evsel__wants_guest(evsel) && evsel->core.attr.write_backward;
	}

	if (!wanted || !opts->enabled || host_arch() == GUEST_ARCH_MAX)
		return false;

	err = guest_abi__check(GUEST_ABI_REGS) ?: guest_abi__check(GUEST_ABI_MEMSLOTS) ?:
	      guest_abi__check(GUEST_ABI_READS) ?: guest_abi__check(GUEST_ABI_STACK);
	if (err == -EACCES || err == -EPERM)
		ui__warning("Reading guests' memory takes CAP_PERFMON and no lockdown.\n"
			    "Callers now come from frame pointers, symbols from files.\n");

	if (!err && overwrite && !opts->live) {
		ui__warning("With --overwrite, guests' memory is not read.\n");
		return false;
	}
	return !err;
}

static void config_evsel(struct evsel *evsel, struct record_opts *opts)
{
	struct perf_event_attr *attr = &evsel->core.attr;

	attr->guest_memslots = 1;
	evsel__set_sample_bit(evsel, GUEST_REGS);
	evsel__set_sample_bit(evsel, GUEST_READS);

	if (!attr->guest_callchain || attr->exclude_callchain_kernel || attr->exclude_kernel)
		return;

	evsel__set_sample_bit(evsel, GUEST_STACK);
	attr->sample_stack_guest = GUEST_STACK_SIZE | PERF_GUEST_STACK_ALIGNED;
	if (opts->mmap_pages == UINT_MAX && perf_cap__capable(CAP_IPC_LOCK))
		opts->mmap_pages = BUFFER_BYTES / page_size;
}

/* After evlist__config(). Leaves *@result NULL if there are no guests that may be inspected. */
int guest_inspect__new(struct guest_inspect **result, const struct guest_inspect_opts *opts,
		       struct evlist *evlist, struct record_opts *record_opts, struct perf_env *env)
{
	struct guest_inspect *inspect;
	struct evsel *evsel;

	*result = NULL;
	if (!may_inspect(opts, evlist)) {
		if (!opts->raw)
			return 0;
		pr_err("--guest-raw needs guests that perf may inspect.\n");
		return -EINVAL;
	}

	/* Samples then grow, and those buffers are no larger than the kernel's. */
	if (opts->raw && record_opts->nr_cblocks) {
		pr_err("--guest-raw cannot be combined with --aio.\n");
		return -EINVAL;
	}

	inspect = zalloc(sizeof(*inspect));
	if (inspect)
		inspect->vms = intlist__new(NULL);
	if (!inspect || !inspect->vms || perf_env__init_guest_images(env)) {
		intlist__delete(inspect ? inspect->vms : NULL);
		free(inspect);
		return -ENOMEM;
	}

	inspect->opts = *opts;
	inspect->evlist = evlist;
	inspect->env = env;
	inspect->arch = host_arch();
	inspect->filtered = (struct strbuf)STRBUF_INIT;
	mutex_init(&inspect->lock);
	/* This reads procfs into sysctl_perf_event_max_stack. */
	sysctl__max_stack();

	evlist__for_each_entry(evlist, evsel) {
		if (evsel__wants_guest(evsel))
			config_evsel(evsel, record_opts);
	}

	*result = inspect;
	return 0;
}

static void delete_vm(struct guest_watch *vm)
{
	if (vm)
		guest_watch__exit(vm);
	free(vm);
}

void guest_inspect__delete(struct guest_inspect *inspect)
{
	struct int_node *node;

	if (!inspect)
		return;

	intlist__for_each_entry(node, inspect->vms)
		delete_vm(node->priv);
	intlist__delete(inspect->vms);
	strbuf_release(&inspect->filtered);
	mutex_destroy(&inspect->lock);
	free(inspect);
}

/* After the last sample, give one line for each VM that was not fully understood. */
void guest_inspect__explain(struct guest_inspect *inspect)
{
	struct int_node *node;

	if (!inspect)
		return;

	intlist__for_each_entry(node, inspect->vms) {
		if (node->priv)
			guest_watch__explain(node->priv);
	}
}

static struct guest_watch *findnew_vm(struct guest_inspect *inspect, pid_t pid)
{
	struct int_node *node = pid > 0 ? intlist__findnew(inspect->vms, pid) : NULL;
	struct int_node *other, *next;
	struct guest_watch *vm;

	if (!node || node->priv)
		return node ? node->priv : NULL;

	/* A busy host starts VMs without end. */
	intlist__for_each_entry_safe(other, next, inspect->vms) {
		vm = other->priv;
		if (!vm || !guest_watch__is_gone(vm))
			continue;

		guest_watch__explain(vm);
		delete_vm(vm);
		intlist__remove(inspect->vms, other);
	}

	/* The VMM may be gone by the end of the recording. */
	perf_env__vm_name(inspect->env, pid);

	vm = zalloc(sizeof(*vm));
	if (vm) {
		vm->env = inspect->env;
		vm->evlist = inspect->evlist;
		vm->arch = inspect->arch;
		vm->mem.pid = pid;
	}
	node->priv = vm;
	return vm;
}

/*
 * Returns how many of the frames are the kernel's. A sample from before the reads
 * were set, of a process that has ended, is not @known to be of this boot. Then
 * only a stack that leads all the way to user mode counts.
 */
static u32 unwind_sample(struct guest_watch *vm, const struct perf_sample *sample, bool known,
			 struct digest *digest)
{
	const struct perf_event_attr *attr = &sample->evsel->core.attr;
	u64 max = min(attr->sample_max_stack ?: sysctl_perf_event_max_stack, FRAMES_MAX);
	struct guest_unwind unwind = {
		.kernel		= vm->kernel,
		.regs		= sample->guest_regs.values,
		.nr_regs	= sample->guest_regs.nr,
		.stack		= sample->guest_stack.data,
		.stack_size	= sample->guest_stack.size,
		.ips		= digest->ips + 1,
		/* Only bad tables yield more, and the sample must not grow. */
		.max		= min(max, sample->guest_stack.size / sizeof(u64) + 8),
	};
	enum perf_guest_chain_end end = guest_unwind__run(&unwind);

	if (!known && (!unwind.user_ip || unwind.nr < 2))
		return 0;

	digest->info.chain_end = end;
	digest->ips[0] = PERF_CONTEXT_GUEST_KERNEL;
	digest->ips[1] = sample->ip;
	digest->nr_ips = 1 + max_t(u32, unwind.nr, 1);

	if (unwind.user_ip && !attr->exclude_callchain_user && unwind.nr < max) {
		digest->ips[digest->nr_ips++] = PERF_CONTEXT_GUEST_USER;
		digest->ips[digest->nr_ips++] = unwind.user_ip;
	}
	return unwind.nr;
}

static void digest_sample(struct guest_inspect *inspect, const struct perf_sample *sample, u64 now,
			  struct digest *digest)
{
	struct guest_watch *vm = findnew_vm(inspect, sample->pid);
	bool in_kernel = sample->cpumode == PERF_RECORD_MISC_GUEST_KERNEL;
	struct guest_linux_task task;
	const u64 *ips = &sample->ip;
	u32 serial, nr = in_kernel;
	bool known;

	if (!vm || sample->guest_regs.nr < guest_arch__nr_regs(inspect->arch))
		return;

	known = guest_watch__identify(vm, sample, now, &task);
	if (inspect->opts.live && (vm->kernel || now > vm->first_seen + LIVE_PATIENCE_MS))
		guest_watch__explain(vm);
	if (vm->kernel && in_kernel &&
	    sample->evsel->core.attr.sample_type & PERF_SAMPLE_GUEST_STACK) {
		nr = unwind_sample(vm, sample, known, digest);
		ips = digest->ips + 1;
		known = digest->nr_ips;
	}

	serial = known ? guest_watch__publish(vm, ips, nr) : 0;
	if (!serial)
		return;

	digest->note[GUEST_NOTE_COOKIE] = GUEST_NOTE_MAGIC | serial;
	digest->nr_words = 1;
	if (*task.comm && guest_watch__owner(vm, ips, nr, &task)) {
		digest->note[GUEST_NOTE_PID_TID] = (u64)task.pid << 32 | task.tid;
		digest->note[GUEST_NOTE_COMM] = get_unaligned_le64(task.comm);
		digest->note[GUEST_NOTE_COMM + 1] = get_unaligned_le64(task.comm + sizeof(u64));
		digest->nr_words = GUEST_NOTE_WORDS;
	}
}

static int add_words(struct strbuf *out, u64 nr, const u64 *words)
{
	return strbuf_add(out, &nr, sizeof(nr)) ?: strbuf_add(out, words, nr * sizeof(*words));
}

/* The guest's fields are the last of a sample, in the order info, registers, stack, reads. */
static int add_digested(struct strbuf *out, const union perf_event *event,
			const struct perf_sample *sample, const struct digest *digest, bool raw)
{
	bool has_stack = sample->evsel->core.attr.sample_type & PERF_SAMPLE_GUEST_STACK;
	size_t state = (1 + sample->guest_regs.nr + has_stack) * sizeof(u64) +
		       sample->guest_stack.size;
	size_t reads = (1 + sample->guest_reads.nr) * sizeof(u64), start = out->len;
	const void *from = event, *regs = from + event->header.size - reads - state;
	const u64 none[2] = {};
	int err = 0;

	if (digest->nr_ips) {
		err = strbuf_add(out, from, (void *)sample->callchain - from) ?:
		      add_words(out, digest->nr_ips, digest->ips);
		from = sample->callchain->ips + sample->callchain->nr;
	}

	err = err ?: strbuf_add(out, from, regs - sizeof(digest->info) - from) ?:
	      strbuf_add(out, &digest->info, sizeof(digest->info));

	/* Only a huge copy of the host's stack leaves no room. */
	if (raw && out->len - start + state + sizeof(u64) + sizeof(digest->note) <= UINT16_MAX)
		err = err ?: strbuf_add(out, regs, state);
	else
		err = err ?: strbuf_add(out, none, (1 + has_stack) * sizeof(u64));

	err = err ?: add_words(out, digest->nr_words, digest->note);
	if (!err)
		((struct perf_event_header *)(out->buf + start))->size = out->len - start;
	return err;
}

/* In a pipe, an image goes ahead of the first sample that needs it. */
static int add_new_images(struct guest_inspect *inspect, struct strbuf *out)
{
	struct {
		struct perf_event_header header;
		u64 feat_id, image_size;
		struct guest_image image;
	} record = {
		.header		= { PERF_RECORD_HEADER_FEATURE, 0, sizeof(record) },
		.feat_id	= HEADER_GUEST_IMAGES,
		.image_size	= sizeof(record.image),
	};
	int err = 0;

	while (!err && perf_env__guest_image(inspect->env, inspect->sent + 1, &record.image)) {
		err = strbuf_add(out, &record, sizeof(record));
		inspect->sent++;
	}
	return err;
}

static int add_sample(struct guest_inspect *inspect, struct evlist *evlist, union perf_event *event,
		      u64 now, struct strbuf *out)
{
	struct perf_sample sample;
	struct digest digest;
	int err;

	perf_sample__init(&sample, /*all=*/false);
	err = evlist__parse_sample(evlist, event, &sample);
	if (err)
		goto out;

	if (!(sample.evsel->core.attr.sample_type & PERF_SAMPLE_GUEST_REGS)) {
		err = strbuf_add(out, event, event->header.size);
		goto out;
	}

	digest.nr_ips = 0;
	digest.nr_words = 0;
	digest.info = sample.guest_info;

	mutex_lock(&inspect->lock);
	if (!guest_filter__drops_vm(inspect->env, sample.pid))
		digest_sample(inspect, &sample, now, &digest);
	if (inspect->opts.pipe && evlist == inspect->evlist)
		err = add_new_images(inspect, out);
	mutex_unlock(&inspect->lock);

	err = err ?: add_digested(out, event, &sample, &digest, inspect->opts.raw);
out:
	perf_sample__exit(&sample);
	return err;
}

static bool is_guest_sample(const union perf_event *event)
{
	return event->header.type == PERF_RECORD_SAMPLE &&
	       cpumode__is_guest(event->header.misc & PERF_RECORD_MISC_CPUMODE_MASK);
}

static void note_memslots(struct guest_inspect *inspect, const union perf_event *event)
{
	struct guest_watch *vm;

	if (event->header.type != PERF_RECORD_GUEST_MEMSLOTS || !guest_memslots__fit(event))
		return;

	mutex_lock(&inspect->lock);
	vm = findnew_vm(inspect, event->guest_memslots.pid);
	if (vm)
		guest_watch__add_slots(vm, &event->guest_memslots.memslots);
	mutex_unlock(&inspect->lock);
}

static union perf_event *filter(struct guest_inspect *inspect, struct evlist *evlist,
				union perf_event *event)
{
	struct strbuf *out = &inspect->filtered;

	note_memslots(inspect, event);
	if (!is_guest_sample(event))
		return event;

	/* Rounds let samples share what was read for the one before. */
	if (strbuf_setlen(out, 0) ||
	    add_sample(inspect, evlist, event, guest_watch__clock() / 10 * 10, out))
		return NULL;
	return (union perf_event *)out->buf;
}

/* What to use in place of @event, until the next call. NULL on an error. */
union perf_event *guest_inspect__filter(struct guest_inspect *inspect, union perf_event *event)
{
	return inspect ? filter(inspect, inspect->evlist, event) : event;
}

struct pusher {
	struct guest_inspect *inspect;
	mmap_push_fn push;
	void *to;
	/* A record may wrap around the end of the buffer, and so come in two pieces. */
	struct strbuf in, out;
};

static int push_digested(struct mmap *map, void *to, void *buf, size_t size)
{
	struct pusher *pusher = to;
	struct guest_inspect *inspect = pusher->inspect;
	struct strbuf *in = &pusher->in, *out = &pusher->out;
	int err = strbuf_add(in, buf, size) ?: strbuf_setlen(out, 0);
	u64 now = guest_watch__clock();
	size_t done = 0;

	while (!err && in->len - done >= sizeof(struct perf_event_header)) {
		union perf_event *event = (void *)in->buf + done;

		if (!event->header.size || event->header.size > in->len - done)
			break;

		note_memslots(inspect, event);
		err = is_guest_sample(event) ?
		      add_sample(inspect, inspect->evlist, event, now, out) :
					       strbuf_add(out, event, event->header.size);
		done += event->header.size;
	}
	if (err) {
		pr_err("Cannot process a guest's sample: %s\n", strerror(-err));
		return err;
	}

	memmove(in->buf, in->buf + done, in->len - done);
	strbuf_setlen(in, in->len - done);
	return out->len ? pusher->push(map, pusher->to, out->buf, out->len) : 0;
}

/* As perf_mmap__push(), which it is if @inspect is NULL. */
int guest_inspect__push(struct guest_inspect *inspect, struct mmap *map, void *to,
			mmap_push_fn push)
{
	struct pusher pusher = { inspect, push, to, STRBUF_INIT, STRBUF_INIT };
	int ret;

	if (!inspect)
		return perf_mmap__push(map, to, push);

	ret = perf_mmap__push(map, &pusher, push_digested);
	strbuf_release(&pusher.in);
	strbuf_release(&pusher.out);
	return ret;
}

static void see_scouted(struct evlist *scout, union perf_event *event, void *inspect)
{
	filter(inspect, scout, event);
}

static bool all_found(void *data)
{
	struct guest_inspect *inspect = data;
	struct int_node *node;

	intlist__for_each_entry(node, inspect->vms) {
		if (!node->priv || !((struct guest_watch *)node->priv)->kernel)
			return false;
	}
	return !intlist__empty(inspect->vms);
}

/*
 * Finding a kernel takes a sample, and longer than a buffer lasts, and only then
 * can tasks be read. So do it for the VMs that run now with an event of our own,
 * between opening the user's events and enabling them. Any failure here only
 * puts it off until their first samples.
 */
void guest_inspect__warm_up(struct guest_inspect *inspect, struct target *target)
{
	if (inspect && !target__none(target) && !evlist__first(inspect->evlist)->cgrp)
		guest_scout__run(target, see_scouted, all_found, inspect);
}
