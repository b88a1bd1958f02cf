// SPDX-License-Identifier: GPL-2.0
/*
 * libFuzzer targets for what perf parses of a guest's memory. $TARGET picks one,
 * and $SEEDS names a folder to write its seeds to. Each run first checks that
 * the seeds are understood, in every format.
 */
#include <assert.h>
#include <linux/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/kernel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "fake-guest.h"
#include "guest-linux/kallsyms.h"
#include "guest-linux/kernel.h"
#include "guest-linux/memory.h"
#include "guest-linux/modules.h"
#include "guest-linux/task.h"
#include "guest-linux/unwind.h"

#define FRAMES	32

static struct fake_guest guest, seeds[GUEST_ARCH_MAX];
static struct guest_kernel *kernels[GUEST_ARCH_MAX];
static struct guest_mem mem;
static void (*target)(const u8 *data, size_t size);

/* The VMM is this process, and ASan sees what is asked of it. */
ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *to, unsigned long nr_to,
				const struct iovec *from, unsigned long nr_from,
				unsigned long flags)
{
	assert((u8 *)from->iov_base >= guest.ram &&
	       (u8 *)from->iov_base + from->iov_len <= guest.ram + sizeof(guest.ram));
	memcpy(to->iov_base, from->iov_base, from->iov_len);
	return from->iov_len;
}

/* What the linked parts of libbpf and perf need from the rest. */
void libbpf_print(enum libbpf_print_level level, const char *format, ...) {}
libbpf_print_fn_t libbpf_set_print(libbpf_print_fn_t fn) { return NULL; }
int verbose;
int eprintf(int level, int var, const char *format, ...) { return 0; }

/* Copy the next part of the input over @to, as far as it goes. */
static void take(void *to, size_t room, const u8 **data, size_t *size)
{
	size_t part = min(room, *size);

	memcpy(to, *data, part);
	*data += part;
	*size -= part;
}

static void begin_round(struct guest_kernel *kernel, u64 now)
{
	mem.budget = GUEST_READ_BUDGET;
	guest_mem__forget(&mem);
	if (kernel)
		kernel->now = now;
}

static void check_text(const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		assert(text[i] > ' ' && text[i] <= '~' && !strchr("/<>;", text[i]));
}

static void check_symtab(const struct guest_symtab *symtab)
{
	check_text(symtab->names.buf, symtab->names.len);
	for (u32 i = 1; i < symtab->nr; i++)
		assert(symtab->syms[i - 1].addr <= symtab->syms[i].addr);
}

static struct guest_kernel *find_kernel(void)
{
	struct guest_space space;
	const char *why;

	begin_round(NULL, 0);
	if (!guest_space__init(&space, &mem, guest.sample.arch % GUEST_ARCH_MAX, guest.sample.regs))
		return NULL;
	return guest_kernel__find(&space, guest.sample.regs, &why);
}

static int unwind_sample(struct guest_kernel *kernel, struct guest_unwind *unwind, u64 *ips)
{
	int end;

	*unwind = (struct guest_unwind){
		kernel, guest.sample.regs, guest.sample.stack, sizeof(guest.sample.stack), ips,
		FRAMES, ARRAY_SIZE(guest.sample.regs)
	};
	end = guest_unwind__run(unwind);

	assert(end > PERF_GUEST_END_NONE && end < PERF_GUEST_END_MAX);
	assert(!guest_addr__is_kernel(unwind->user_ip));
	for (u32 i = 0; i < unwind->nr; i++)
		assert(guest_addr__is_kernel(ips[i]) && ips[i] < (u64)-4096);
	return end;
}

/* One of the seeds' kernels, as it was when it was found. */
static struct guest_kernel *known_kernel(const u8 *data, size_t size)
{
	int arch = size ? *data % GUEST_ARCH_MAX : 0;

	guest = seeds[arch];
	guest_modules__exit(kernels[arch]);
	kernels[arch]->module_bytes = 0;
	kernels[arch]->next_scan = 0;
	begin_round(kernels[arch], 1);
	return kernels[arch];
}

static void fuzz_paging(const u8 *data, size_t size)
{
	struct guest_space space;
	struct guest_page page;
	u8 buf[300];

	memset(&guest, 0, sizeof(guest));
	take(&guest, sizeof(guest), &data, &size);
	begin_round(NULL, 0);
	if (!guest_space__init(&space, &mem, guest.sample.arch % GUEST_ARCH_MAX, guest.sample.regs))
		return;

	for (size_t i = 0; i < ARRAY_SIZE(guest.sample.stack); i++) {
		guest_space__translate(&space, guest.sample.stack[i], &page);
		assert(page.size);
		guest_space__read(&space, guest.sample.stack[i], buf, sizeof(buf));
	}
}

static void fuzz_kallsyms(const u8 *data, size_t size)
{
	struct guest_symtab symtab = {};
	unsigned int tries = GUEST_KALLSYMS_TRIES;
	u64 names = guest_kallsyms__parse(&symtab, data, size, ADDR(RODATA), &tries);

	/* The kernel's marks are taken from there. */
	assert(names ? names - ADDR(RODATA) + 1024 <= size : !symtab.nr);
	check_symtab(&symtab);
	guest_symtab__exit(&symtab);
}

static void fuzz_btf(const u8 *data, size_t size)
{
	struct guest_layout layout;

	if (guest_layout__parse(&layout, data, size))
		assert(layout.task.comm < GUEST_STRUCT_MAX);
}

static void fuzz_orc(const u8 *data, size_t size)
{
	u32 nr = size / (sizeof(s32) + GUEST_ORC_ENTRY_SIZE);
	struct guest_orc orc = { ADDR(DATA), malloc(nr * 4), malloc(nr * GUEST_ORC_ENTRY_SIZE),
				 nr };
	enum guest_orc_format format;

	take(orc.ips, nr * sizeof(s32), &data, &size);
	take(orc.entries, nr * GUEST_ORC_ENTRY_SIZE, &data, &size);
	format = guest_orc__format(&orc);

	for (u32 i = 0; format && i < nr; i++) {
		struct guest_orc_rule rule =
			guest_orc__find(&orc, format, orc.addr + 4 * i + orc.ips[i]);

		assert(rule.type <= GUEST_ORC_IRET_REGS && rule.sp_base <= GUEST_ORC_BASE_INVALID);
	}
	guest_orc__exit(&orc);
}

/* The input is the kernel's data, as it changes from round to round. */
static void fuzz_modules(const u8 *data, size_t size)
{
	struct guest_kernel *kernel = known_kernel(NULL, 0);

	for (u64 now = 1; size; now += 150) {
		struct guest_text *text;

		take(BYTES(&guest, DATA), 1024, &data, &size);
		begin_round(kernel, now);
		text = guest_kernel__text(kernel, CALLER_IP);
		if (text) {
			assert(guest_range__has(&text->range, CALLER_IP));
			check_text(text->name, strlen(text->name));
			check_symtab(&text->symtab);
		}
	}
}

/* The input is a sample, which way to unwind it, and the kernel's ORC entries. */
static void fuzz_unwind(const u8 *data, size_t size)
{
	struct guest_kernel *kernel = known_kernel(data, size);
	const struct guest_orc *orc = &kernels[GUEST_ARCH_X86]->core.orc;
	u8 saved[4 * GUEST_ORC_ENTRY_SIZE], frame_pointers = 0;
	struct guest_linux_task task;
	struct guest_unwind unwind;
	u64 ips[FRAMES];

	memcpy(saved, orc->entries, sizeof(saved));
	take(&guest.sample, sizeof(guest.sample), &data, &size);
	take(&frame_pointers, 1, &data, &size);
	take(orc->entries, sizeof(saved), &data, &size);

	kernel->uses_orc = !(frame_pointers & 1);
	unwind_sample(kernel, &unwind, ips);
	memcpy(orc->entries, saved, sizeof(saved));

	guest.sample.stack[0] = kernel->marks[frame_pointers >> 1 & 1].value;
	if (guest_kernel__judge_reads(kernel, guest.sample.regs, guest.sample.stack,
				      (frame_pointers >> 4) % (PERF_GUEST_READS_MAX + 1),
				      &task) != GUEST_READS_TASK)
		return;

	assert(memchr(task.comm, '\0', sizeof(task.comm)));
	guest_kernel__is_switching(kernel, ips, unwind.nr);
	guest_kernel__task_has_stack(kernel, &task, task.sp);
}

static void fuzz_kernel(const u8 *data, size_t size)
{
	struct perf_guest_reads reads;
	struct guest_kernel *kernel;
	struct guest_unwind unwind;
	u64 ips[FRAMES];

	memset(&guest, 0, sizeof(guest));
	take(&guest, sizeof(guest), &data, &size);
	kernel = find_kernel();
	if (!kernel)
		return;

	begin_round(kernel, 1);
	check_text(kernel->core.name, strlen(kernel->core.name));
	guest_kernel__plan_reads(kernel, &reads);
	unwind_sample(kernel, &unwind, ips);
	guest_kernel__delete(kernel);
}

static void write_seed(const char *name, const void *data, size_t size)
{
	static int nr;
	char path[4096];
	FILE *file;

	if (!getenv("SEEDS") || strcmp(name, getenv("TARGET")))
		return;

	snprintf(path, sizeof(path), "%s/seed-%d", getenv("SEEDS"), nr++);
	file = fopen(path, "w");
	assert(file && fwrite(data, size, 1, file) == 1 && !fclose(file));
}

/* A type of an unknown kind whose size overflows an int. */
static const struct {
	struct btf_header header;
	struct btf_type type;
	struct btf_layout layout;
	char strings[4];
} huge_type = {
	{ BTF_MAGIC, BTF_VERSION, 0, sizeof(struct btf_header), 0, 12, 16, 4, 12, 4 },
	{ .info = BTF_MAX_VLEN },
	{ .elem_sz = 252 },
};

static void write_seeds(const struct guest_kernel *kernel)
{
	const struct guest_orc *orc = &kernel->core.orc;
	u8 buf[2048] = {};

	write_seed("kernel", &guest, sizeof(guest));
	write_seed("paging", &guest, sizeof(guest.sample) + TABLE_PAGES * PAGE);
	write_seed("kallsyms", BYTES(&guest, RODATA), 2 * PAGE + 2048);
	write_seed("btf", buf, fake_btf(buf, ""));
	write_seed("btf", &huge_type, sizeof(huge_type));
	memcpy(memcpy(buf, BYTES(&guest, DATA), 1024) + 1024, BYTES(&guest, DATA), 1024);
	write_seed("modules", buf, 2048);

	memset(buf, 0, sizeof(buf));
	memcpy(buf, &guest.sample, sizeof(guest.sample));
	if (orc->nr)
		memcpy(buf + sizeof(guest.sample) + 1, orc->entries,
		       orc->nr * GUEST_ORC_ENTRY_SIZE);
	write_seed("unwind", buf, sizeof(guest.sample) + 1 + orc->nr * GUEST_ORC_ENTRY_SIZE);

	if (orc->nr) {
		memcpy(memcpy(buf, orc->ips, orc->nr * 4) + orc->nr * 4, orc->entries,
		       orc->nr * GUEST_ORC_ENTRY_SIZE);
		write_seed("orc", buf, orc->nr * (4 + GUEST_ORC_ENTRY_SIZE));
	}
}

static void check_seed(enum guest_arch arch, enum kallsyms_style style,
		       enum guest_orc_format format)
{
	struct guest_kernel *kernel;
	struct guest_unwind unwind;
	u64 ips[FRAMES];

	fake_guest(&guest, arch, style, format);
	kernel = find_kernel();
	assert(kernel && kernel->core.symtab.nr == NR_SYMBOLS &&
	       !guest_kernel__shortcoming(kernel));
	assert(guest_symtab__addr(&kernel->core.symtab, "leaf") == ADDR(TEXT) + 0xa00);
	assert(kernel->layout.task.tgid == 16 && kernel->layout.task.comm == 32);
	assert(arch != GUEST_ARCH_X86 || kernel->orc_format == format);

	begin_round(kernel, 1);
	assert(unwind_sample(kernel, &unwind, ips) == PERF_GUEST_END_ROOT && unwind.nr == 3);
	assert(ips[0] == LEAF_IP && ips[1] == CALLER_IP && ips[2] == ENTRY_IP);
	assert(unwind.user_ip == USER_IP);
	assert(guest_symtab__find(&guest_kernel__text(kernel, CALLER_IP)->symtab, "in??m?odule?"));

	write_seeds(kernel);
	guest_kernel__delete(kernels[arch]);
	kernels[arch] = kernel;
	seeds[arch] = guest;
}

static void check_rebuilds(void)
{
	struct guest_kernel *kernel = known_kernel(NULL, 0);
	u64 now = 1;

	assert(!strcmp(guest_kernel__text(kernel, CALLER_IP)->name, "a_b"));
	fake_rebuild_module(&guest);
	for (int round = 0; round < 2; round++) {
		now += 10 * GUEST_SAMPLE_AGE_MS;
		begin_round(kernel, now);
		guest_kernel__text(kernel, CALLER_IP);
	}
	assert(guest_symtab__find(&guest_kernel__text(kernel, CALLER_IP)->symtab, "rebuilt"));

	assert(guest_kernel__presence(kernel, &kernel->space) == GUEST_KERNEL_PRESENT);
	*strchr((char *)BYTES(&guest, RODATA) + BANNER, '1') = '2';
	begin_round(kernel, now);
	assert(guest_kernel__presence(kernel, &kernel->space) == GUEST_KERNEL_MOVED);
}

/* libbpf's time grows with the number of types times the length of their names. */
static void check_long_name(void)
{
	struct guest_layout layout;
	char name[2048] = {};
	u8 btf[2 * sizeof(name)];

	memset(name, 'x', sizeof(name) - 1);
	assert(guest_layout__parse(&layout, btf, fake_btf(btf, name + sizeof(name) - 256)));
	assert(!guest_layout__parse(&layout, btf, fake_btf(btf, name)));
}

/* libbpf keeps the size of a type of unknown kind in an int. */
static void check_huge_type(void)
{
	struct guest_layout layout;
	struct {
		struct btf_header header;
		struct btf_type type;
		struct btf_layout kinds[BTF_MAX_KIND + 1];
		char strings[4];
	} btf = {
		.header = {
			.magic		= BTF_MAGIC,
			.version	= BTF_VERSION,
			.hdr_len	= sizeof(btf.header),
			.type_len	= sizeof(btf.type),
			.layout_off	= sizeof(btf.type),
			.layout_len	= sizeof(btf.kinds),
			.str_off	= sizeof(btf.type) + sizeof(btf.kinds),
			.str_len	= sizeof(btf.strings),
		},
		.type.info = BTF_MAX_KIND << 24 | BTF_MAX_VLEN,
		.kinds[BTF_MAX_KIND].elem_sz = 200,
	};

	assert(!guest_layout__parse(&layout, &btf, sizeof(btf)));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const struct {
		const char *name;
		void (*run)(const u8 *data, size_t size);
	} targets[] = {
		{ "paging", fuzz_paging }, { "kallsyms", fuzz_kallsyms }, { "btf", fuzz_btf },
		{ "orc", fuzz_orc }, { "modules", fuzz_modules }, { "unwind", fuzz_unwind },
		{ "kernel", fuzz_kernel },
	};
	static struct perf_guest_memslot slot = { .size = sizeof(guest.ram) };

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		if (!strcmp(targets[i].name, getenv("TARGET") ?: ""))
			target = targets[i].run;
	}
	assert(target);

	slot.hva = (unsigned long)guest.ram;
	mem.slots = &slot;
	mem.nr_slots = 1;

	for (int arch = 0; arch < GUEST_ARCH_MAX; arch++) {
		for (int style = 0; style < NR_STYLES; style++)
			check_seed(arch, style, GUEST_ORC_6_1 + style);
	}
	check_rebuilds();
	check_long_name();
	check_huge_type();
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	target(data, size);
	return 0;
}
