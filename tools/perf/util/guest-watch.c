// SPDX-License-Identifier: GPL-2.0
/*
 * Follow a running VM from its samples: find its kernel, notice when it has
 * booted another, and put the symbols that samples need into the cache.
 */
#include "guest-watch.h"

#include <errno.h>
#include <inttypes.h>
#include <internal/lib.h>
#include <internal/xyarray.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "build-id.h"
#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "guest-advice.h"
#include "guest-image.h"
#include "guest-linux/kernel.h"
#include "guest-linux/task.h"
#include "guest-symbols.h"
#include "guest-vm.h"
#include "intlist.h"
#include "sample.h"
#include "time-utils.h"

#define RETRY_MS	20
#define RETRY_MAX_MS	1000
#define SPARE_ATTEMPTS	4
#define REAP_MS		10000
/* A read populates RAM that the guest never touched, but only the first read of a page. */
#define SEARCHED_PAGES_MAX	(SZ_256M / page_size)
/* Reading the same pages again still takes time, so slow down in the end. */
#define COSTLY_MISSES_MAX	8
#define COSTLY_RETRY_MS		10000
/* What one VM may add to the cache. An image counts for something even if it is there. */
#define STORED_MAX	SZ_512M
#define STORED_MIN	SZ_32K

u64 guest_watch__clock(void)
{
	return rdclock() / NSEC_PER_MSEC;
}

static __printf(2, 3) void tell(struct guest_watch *vm, const char *fmt, ...)
{
	char text[512];
	va_list args;

	if (vm->told)
		return;

	va_start(args, fmt);
	vscnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	guest_advice__note("VM %s: %s.\n", perf_env__vm_name(vm->env, vm->mem.pid), text);
	vm->told = true;
}

/* Say why this VM's samples lack something, unless the user has a file for it. */
void guest_watch__explain(struct guest_watch *vm)
{
	if (vm->told || !vm->why || guest_symbols__named_for(vm->env, vm->mem.pid))
		return;

	if (vm->kernel)
		tell(vm, "%s", vm->why);
	else if (vm->mem.error == EPERM)
		tell(vm, "its kernel is unknown, as you may not ptrace its VMM");
	else if (vm->mem.error)
		tell(vm, "its kernel is unknown, as its memory cannot be read: %s",
		     strerror(vm->mem.error));
	else
		tell(vm, "its kernel is unknown, as %s", vm->why);
}

static int set_reads(struct guest_watch *vm)
{
	struct perf_guest_reads reads = { .pid = vm->mem.pid, .cookie = vm->boots };
	struct evsel *evsel;

	guest_kernel__plan_reads(vm->kernel, &reads);

	evlist__for_each_entry(vm->evlist, evsel) {
		struct xyarray *fds = evsel->core.fd;

		if (!fds || !(evsel->core.attr.sample_type & PERF_SAMPLE_GUEST_READS))
			continue;

		for (int i = 0; i < xyarray__max_x(fds) * xyarray__max_y(fds); i++) {
			int *fd = xyarray__entry(fds, i / xyarray__max_y(fds),
						 i % xyarray__max_y(fds));

			if (*fd >= 0 && ioctl(*fd, PERF_EVENT_IOC_SET_GUEST_READS, &reads))
				return -errno;
		}
	}
	return 0;
}

static bool is_searched_out(const struct guest_watch *vm)
{
	return vm->searched && intlist__nr_entries(vm->searched) >= SEARCHED_PAGES_MAX;
}

static bool may_search(struct guest_mem *mem, u64 gpa, size_t size)
{
	struct guest_watch *vm = container_of(mem, struct guest_watch, mem);

	if (!vm->searched)
		vm->searched = intlist__new(NULL);
	if (!vm->searched)
		return false;

	for (u64 page = gpa / page_size; page <= (gpa + size - 1) / page_size; page++) {
		if (!intlist__has_entry(vm->searched, page) &&
		    (is_searched_out(vm) || intlist__add(vm->searched, page)))
			return false;
	}
	return true;
}

static void forget_misses(struct guest_watch *vm)
{
	intlist__delete(vm->searched);
	vm->searched = NULL;
	vm->costly_misses = 0;
}

static bool attach(struct guest_watch *vm, const struct guest_space *space, const u64 *regs)
{
	u64 start = guest_watch__clock(), before = vm->mem.bytes_read, took;
	u64 copied = vm->mem.bytes_copied;
	struct guest_kernel *kernel;
	const char *why;
	bool costly;

	/* A sample that has waited may have a root that is gone, and the next one not. */
	if (start >= vm->next_attempt)
		vm->spare_attempts = SPARE_ATTEMPTS;
	else if (vm->spare_attempts && space->root != vm->missed_root)
		vm->spare_attempts--;
	else
		return false;

	vm->mem.error = 0;
	vm->mem.may_read = may_search;
	kernel = guest_kernel__find(space, regs, &why);
	vm->mem.may_read = NULL;
	took = guest_watch__clock() - start;

	/* No guest gets to keep perf from the others' samples for long. */
	if (!kernel) {
		vm->next_attempt = start + took + RETRY_MS + min_t(u64, RETRY_MAX_MS, (10 * took));
		vm->missed_root = space->root;
		costly = vm->mem.bytes_copied - copied > SZ_1M ||
			 vm->mem.bytes_read - before > SZ_4M;
		if (costly && ++vm->costly_misses >= COSTLY_MISSES_MAX) {
			vm->next_attempt += COSTLY_RETRY_MS;
			vm->spare_attempts = 0;
			vm->why = "it has booted a kernel that is not understood";
		}
		if (is_searched_out(vm))
			vm->why = "too much of its RAM was searched in vain";
		else if (!vm->kernel)
			vm->why = why;
		return false;
	}
	vm->next_attempt = start + (took << min(vm->boots, 4U));

	forget_misses(vm);
	vm->old_mark = vm->kernel ? vm->kernel->marks[0].value : 0;
	vm->spare_attempts = 0;
	guest_kernel__delete(vm->kernel);
	vm->kernel = kernel;
	vm->boots++;
	vm->why = guest_kernel__shortcoming(kernel);
	kernel->now = vm->now;

	pr_debug("VM %d: Linux %s at %#llx, %u symbols, %u ORC entries, read %lu KiB in %lu ms\n",
		 vm->mem.pid, kernel->core.name, (unsigned long long)kernel->core.range.start,
		 kernel->core.symtab.nr, kernel->core.orc.nr,
		 (unsigned long)(vm->mem.bytes_read - before) / 1024, (unsigned long)took);

	if (set_reads(vm) && errno != ESRCH)
		tell(vm, "its tasks cannot be read: %s", strerror(errno));

	vm->mem.budget = GUEST_READ_BUDGET;
	return true;
}

/* The last samples of a VM come soon after its exit. */
bool guest_watch__is_gone(const struct guest_watch *vm)
{
	return guest_watch__clock() >= vm->now + REAP_MS && kill(vm->mem.pid, 0) && errno == ESRCH;
}

/* A pid gets another VM by exec(), or by being reused. */
void guest_watch__add_slots(struct guest_watch *vm, const struct perf_guest_memslots *record)
{
	bool newer = record->vm_id > vm->mem.vm_id;

	if (newer)
		vm->replaced = guest_watch__clock();
	else if (record->vm_id < vm->mem.vm_id)
		vm->shared |= guest_watch__clock() > vm->replaced + MSEC_PER_SEC;

	if (newer || vm->shared) {
		guest_kernel__delete(vm->kernel);
		vm->kernel = NULL;
		vm->old_mark = 0;
		forget_misses(vm);
		vm->why = vm->shared ? "its process has several VMs" : NULL;
	}
	guest_mem__add_slots(&vm->mem, record);
}

static void begin_round(struct guest_watch *vm, u64 now)
{
	/* Each thread that reads a buffer brings its own time. */
	if (now <= vm->now)
		return;

	vm->now = now;
	vm->mem.budget = GUEST_READ_BUDGET;
	guest_mem__forget(&vm->mem);
	if (vm->kernel)
		vm->kernel->now = now;
}

/*
 * Whether @sample, which has registers, is of @vm->kernel, after looking for a
 * new one if need be. Sets @task->comm to "" unless the task is known.
 */
bool guest_watch__identify(struct guest_watch *vm, const struct perf_sample *sample, u64 now,
			   struct guest_linux_task *task)
{
	const struct guest_words *reads = &sample->guest_reads;
	enum guest_reads_verdict verdict = GUEST_READS_VOID;
	enum guest_presence presence = GUEST_KERNEL_ABSENT;
	const u64 *regs = sample->guest_regs.values;
	struct guest_space space;

	*task->comm = '\0';
	task->time = sample->time;
	begin_round(vm, now);
	now = vm->now;

	if (vm->shared || (reads->nr > 1 && reads->values[0] != vm->boots && vm->old_mark &&
			   reads->values[1] == vm->old_mark))
		return false;

	if (vm->kernel && reads->nr && reads->values[0] == vm->boots)
		verdict = guest_kernel__judge_reads(vm->kernel, regs, reads->values + 1,
						    reads->nr - 1, task);
	if (verdict != GUEST_READS_TASK)
		*task->comm = '\0';
	if (verdict != GUEST_READS_VOID && vm->verified == now)
		return true;

	if (!vm->first_seen)
		vm->first_seen = now;

	if (!guest_space__init(&space, &vm->mem, vm->arch, regs)) {
		if (!vm->kernel && !vm->why)
			vm->why = "it does not run with 64-bit paging";
		return false;
	}

	if (vm->kernel)
		presence = guest_kernel__presence(vm->kernel, &space);

	/* The root is absent if its process has ended, but the reads were made in time. */
	if (presence == GUEST_KERNEL_PRESENT ||
	    (presence == GUEST_KERNEL_ABSENT && verdict != GUEST_READS_VOID)) {
		vm->verified = now;
		return true;
	}

	/* While the kernel is known to run, this is a freed root, with anybody's data in it. */
	if (vm->kernel && presence == GUEST_KERNEL_ABSENT &&
	    now - vm->verified < GUEST_SAMPLE_AGE_MS)
		return false;

	return attach(vm, &space, regs) || verdict != GUEST_READS_VOID;
}

/* By address, as all idle tasks have the same tid. */
static struct guest_linux_task *seen_task(struct guest_watch *vm, u64 addr)
{
	return &vm->tasks[hash_64(addr, 32) % ARRAY_SIZE(vm->tasks)];
}

/* Turn a sample's current @task into the one whose stack has the frames at @ips, if possible. */
bool guest_watch__owner(struct guest_watch *vm, const u64 *ips, u32 nr,
			struct guest_linux_task *task)
{
	struct guest_linux_task other = *seen_task(vm, task->other);

	*seen_task(vm, task->addr) = *task;
	if (task->other == task->addr || !guest_kernel__is_switching(vm->kernel, ips, nr) ||
	    guest_kernel__task_has_stack(vm->kernel, task, task->sp))
		return true;

	/* The sample has no name for that one, so it has to match before and after. */
	if (!task->other || other.addr != task->other || other.tid != task->other_tid ||
	    other.time > task->time || !guest_kernel__task_has_stack(vm->kernel, &other, task->sp))
		return false;

	*task = other;
	return true;
}

/* The lowest address of a symbol in the kernel's half. */
static u64 image_base(const struct guest_text *text)
{
	u64 first = guest_symtab__around(&text->symtab, INT64_MAX).end;

	return min(first, text->range.start);
}

static int store(struct guest_watch *vm, struct guest_text *text, struct guest_image *image)
{
	struct strbuf symbols = STRBUF_INIT;
	int err;

	err = guest_symtab__print(&text->symtab, image->base, &symbols) ?:
	      guest_image__store(image, symbols.buf, symbols.len);
	vm->stored += symbols.len;
	strbuf_release(&symbols);
	return err;
}

static bool publish(struct guest_watch *vm, struct guest_text *text)
{
	bool module = text != &vm->kernel->core;
	struct guest_image image = {
		.base	= image_base(text),
		.start	= text->range.start,
		.end	= max(text->range.end, module ? (u64)0 : vm->kernel->init_text.end),
		.pid	= vm->mem.pid,
		.flags	= module ? GUEST_IMAGE_MODULE : vm->kernel->uses_orc ? GUEST_IMAGE_ORC : 0,
	};
	struct guest_image old;
	int err = 0;

	/* A kernel comes again only after one of its modules, so that ends too. */
	if (vm->stored > STORED_MAX && (module || !text->serial)) {
		tell(vm, "it has loaded too many kernels and modules, so later ones are unknown");
		return false;
	}
	vm->stored += STORED_MIN;

	strlcpy(image.name, text->name, sizeof(image.name));
	if (perf_env__guest_image(vm->env, text->serial, &old))
		memcpy(image.hash, old.hash, sizeof(image.hash));
	else
		err = store(vm, text, &image);
	if (err)
		tell(vm, "its symbols cannot be kept in %s: %s", buildid_dir, strerror(-err));

	if (perf_env__add_guest_image(vm->env, &image))
		return false;

	text->published = true;
	text->serial = image.serial;
	vm->serial = image.serial;
	return true;
}

/* Make sure of the images for @nr addresses. Returns the serial for their sample, or zero. */
u32 guest_watch__publish(struct guest_watch *vm, const u64 *ips, u32 nr)
{
	struct guest_text *core = &vm->kernel->core;

	/* Any lookup can find a module gone, after which all is published anew. */
	for (u32 i = 0; i < nr; i++)
		guest_kernel__text(vm->kernel, ips[i]);

	if (!core->published && !publish(vm, core))
		return 0;

	for (u32 i = 0; i < nr; i++) {
		struct guest_text *text = guest_kernel__text(vm->kernel, ips[i]);

		if (text && !text->published)
			publish(vm, text);
	}
	return vm->serial;
}

void guest_watch__exit(struct guest_watch *vm)
{
	guest_kernel__delete(vm->kernel);
	intlist__delete(vm->searched);
	guest_mem__exit(&vm->mem);
}
