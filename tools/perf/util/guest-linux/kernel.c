// SPDX-License-Identifier: GPL-2.0
/*
 * Find a Linux kernel from a vCPU's paging root. A scan of RAM would populate
 * it, and would turn up earlier boots and whatever the guest's users put there.
 * So read only what is mapped as a kernel maps its read-only data.
 */
#include "kernel.h"

#include <linux/kernel.h>
#include <linux/perf_guest.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <linux/zalloc.h>
#include <stdlib.h>
#include <string.h>

#include "kallsyms.h"
#include "memory.h"
#include "modules.h"

#define X86_KERNEL_MAP	0xffffffff80000000ULL
/* How far from its exception vectors a kernel is looked for. */
#define REACH		SZ_64M
/* Less cannot hold kallsyms. */
#define RODATA_MIN	SZ_8K

/* A stretch of read-only data, with a copy. */
struct rodata {
	struct guest_range range;
	u8 *data;
};

static u64 vectors(enum guest_arch arch, const u64 *regs)
{
	return regs[arch == GUEST_ARCH_ARM64 ? PERF_GUEST_ARM64_VBAR_EL1 : PERF_GUEST_RISCV_STVEC];
}

/* An address in the kernel's image, or zero. With KPTI, arm64's vectors lie outside it. */
static u64 anchor(const struct guest_space *space, const u64 *regs, bool second)
{
	if (space->arch == GUEST_ARCH_X86)
		return second ? 0 : X86_KERNEL_MAP;
	if (second)
		return space->arch == GUEST_ARCH_ARM64 ? regs[PERF_GUEST_ARM64_PC] : 0;
	return vectors(space->arch, regs);
}

static struct guest_range window(const struct guest_space *space, u64 addr)
{
	if (space->arch == GUEST_ARCH_X86)
		return (struct guest_range){ addr, addr + SZ_1G };

	addr = round_down(min(addr, (u64)-2 * REACH), SZ_64K);
	return (struct guest_range){ addr - REACH, addr + REACH };
}

/* Take the next stretch of read-only data off the front of @rest. */
static bool next_rodata(const struct guest_space *space, struct guest_range *rest,
			struct guest_range *found)
{
	found->start = rest->start;
	found->end = rest->start;

	while (rest->start < rest->end) {
		struct guest_page page;
		bool wanted = guest_space__translate(space, rest->start, &page) &&
			      !page.writable && !page.executable;

		rest->start += min(page.size, rest->end - rest->start);
		if (wanted) {
			found->end = rest->start;
			continue;
		}
		if (found->end - found->start >= RODATA_MIN)
			break;

		found->start = rest->start;
		found->end = rest->start;
	}
	return found->end - found->start >= RODATA_MIN;
}

/* A kernel's own table follows the code that it describes. */
static bool is_own_table(struct guest_kernel *kernel, const struct rodata *rodata)
{
	struct guest_page page;

	kernel->core.range = guest_symtab__between(&kernel->core.symtab, "_stext", "_etext");
	if (!guest_space__translate(&kernel->space, kernel->core.range.start, &page) ||
	    !page.executable)
		return false;

	return rodata->range.start - kernel->core.range.start < REACH;
}

static bool find_symbols(struct guest_kernel *kernel, struct guest_range rest,
			 struct rodata *rodata)
{
	unsigned int tries = GUEST_KALLSYMS_TRIES;

	while (tries && next_rodata(&kernel->space, &rest, &rodata->range)) {
		u64 start = rodata->range.start, size = rodata->range.end - start, names = 0;

		rodata->data = guest_space__dup(&kernel->space, start, size, GUEST_READ_BUDGET);
		if (rodata->data)
			names = guest_kallsyms__parse(&kernel->core.symtab, rodata->data, size,
						      start,
						      &tries);

		if (names && is_own_table(kernel, rodata)) {
			/* Compressed names are as good as random, and there are over 1024 bytes. */
			for (size_t i = 0; i < ARRAY_SIZE(kernel->marks); i++) {
				struct guest_mark *mark = &kernel->marks[i];

				mark->addr = round_down(names + 512 + 256 * i, sizeof(u64));
				memcpy(&mark->value, rodata->data + (mark->addr - start),
				       sizeof(u64));
			}
			return true;
		}

		guest_symtab__exit(&kernel->core.symtab);
		zfree(&rodata->data);
	}
	return false;
}

/* The root in a sample is freed when its process ends. */
static void choose_root(struct guest_kernel *kernel, const u64 *regs)
{
	struct guest_space space = kernel->space;
	const char *name = space.arch == GUEST_ARCH_X86 ? "init_top_pgt" : "swapper_pg_dir";
	struct guest_page page;

	if (space.arch == GUEST_ARCH_ARM64) {
		kernel->own_root = true;
		kernel->root_reg = regs[PERF_GUEST_ARM64_TTBR1_EL1];
		return;
	}

	if (!guest_space__translate(&space, guest_symtab__addr(&kernel->core.symtab, name), &page))
		return;

	space.root = page.gpa;
	if (guest_kernel__presence(kernel, &space) != GUEST_KERNEL_PRESENT)
		return;

	kernel->own_root = true;
	if (space.arch == GUEST_ARCH_X86)
		kernel->root_reg = space.root;
}

static void read_release(struct guest_kernel *kernel, const struct rodata *rodata)
{
	static const char prefix[] = "Linux version ";
	u64 addr = guest_symtab__addr(&kernel->core.symtab, "linux_banner");
	char *banner = kernel->banner, *name = kernel->core.name;

	if (guest_range__has(&rodata->range, addr)) {
		kernel->banner_addr = addr;
		memcpy(banner, rodata->data + (addr - rodata->range.start),
		       min_t(u64, sizeof(kernel->banner) - 1, rodata->range.end - addr));
	}

	strlcpy(name, strstarts(banner, prefix) ? banner + strlen(prefix) : "unknown",
		GUEST_NAME_LEN);
	name[strcspn(name, " ")] = '\0';
	guest_name__clean(name, strlen(name));
}

static void read_btf(struct guest_kernel *kernel, const struct rodata *rodata)
{
	struct guest_range btf =
		guest_symtab__between(&kernel->core.symtab, "__start_BTF", "__stop_BTF");
	void *copy;

	if (btf.start >= btf.end)
		return;

	if (btf.start >= rodata->range.start && btf.end <= rodata->range.end && !(btf.start % 4)) {
		guest_layout__parse(&kernel->layout,
				    rodata->data + (btf.start - rodata->range.start),
				    btf.end - btf.start);
		return;
	}

	copy = guest_space__dup(&kernel->space, btf.start, btf.end - btf.start, GUEST_READ_BUDGET);
	if (copy)
		guest_layout__parse(&kernel->layout, copy, btf.end - btf.start);
	free(copy);
}

static void read_orc(struct guest_kernel *kernel)
{
	const struct guest_symtab *symtab = &kernel->core.symtab;
	struct guest_range ips, entries;
	u64 nr;

	ips = guest_symtab__between(symtab, "__start_orc_unwind_ip", "__stop_orc_unwind_ip");
	entries = guest_symtab__between(symtab, "__start_orc_unwind", "__stop_orc_unwind");
	nr = (ips.end - ips.start) / sizeof(s32);

	/* Only the ORC unwinder has this function, which is listed even if no data is. */
	kernel->uses_orc = ips.start || guest_symtab__find(symtab, "unwind_init");

	if (entries.end - entries.start == nr * GUEST_ORC_ENTRY_SIZE &&
	    guest_orc__read(&kernel->core.orc, &kernel->space, ips.start, entries.start, nr))
		kernel->orc_format = guest_orc__format(&kernel->core.orc);
}

static void find_landmarks(struct guest_kernel *kernel)
{
	const struct guest_symtab *symtab = &kernel->core.symtab;
	struct guest_landmarks *at = &kernel->landmarks;

	kernel->init_text = guest_symtab__between(symtab, "_sinittext", "_einittext");
	at->switch_to = guest_symtab__span(symtab, "__switch_to", "__switch_to");
	at->switch_to_asm = guest_symtab__span(symtab, "__switch_to_asm", "__switch_to_asm");

	switch (kernel->space.arch) {
	case GUEST_ARCH_X86:
		at->entry = guest_symtab__between(symtab, "__entry_text_start", "__entry_text_end");
		at->syscall = guest_symtab__between(symtab, "entry_SYSCALL_64",
						    "entry_SYSCALL_64_after_hwframe");
		at->thunks = guest_symtab__span(symtab, "__x86_indirect_thunk_rax",
						"__x86_return_thunk");
		at->safe_ret = guest_symtab__span(symtab, "srso_alias_safe_ret",
						  "srso_alias_safe_ret");
		at->its_thunks = guest_symtab__span(symtab, "__x86_indirect_its_thunk_rax",
						    "__x86_indirect_its_thunk_r15");
		at->retpolines = guest_symtab__span(symtab, "__x86_indirect_thunk_rax",
						    "__x86_indirect_thunk_r15");
		at->static_calls = guest_symtab__between(symtab, "__static_call_text_start",
							 "__static_call_text_end");
		break;
	case GUEST_ARCH_ARM64:
		at->entry = guest_symtab__span(symtab, "vectors", "ret_to_user");
		at->switch_to_asm = guest_symtab__span(symtab, "cpu_switch_to", "cpu_switch_to");
		at->user_entry = guest_symtab__span(symtab, "el0t_64_sync", "el0t_32_error");
		at->user_exit = guest_symtab__span(symtab, "ret_to_user", "ret_to_user");
		at->kernel_exit = guest_symtab__span(symtab, "ret_to_kernel", "ret_to_kernel");
		at->fork = guest_symtab__span(symtab, "ret_from_fork", "ret_from_fork");
		break;
	case GUEST_ARCH_RISCV:
		at->entry = guest_symtab__span(symtab, "handle_exception", "ret_from_exception");
		at->kernel_exit =
			guest_symtab__span(symtab, "ret_from_exception", "ret_from_exception");
		at->fork = guest_symtab__span(symtab, "ret_from_fork_kernel_asm",
					      "ret_from_fork_user_asm");
		if (!at->fork.end)
			at->fork = guest_symtab__span(symtab, "ret_from_fork", "ret_from_fork");
		break;
	case GUEST_ARCH_MAX:
	default:
		break;
	}
}

/* The kernel that @space maps, which is of a sample with @regs. Or NULL, and @why. */
struct guest_kernel *guest_kernel__find(const struct guest_space *space, const u64 *regs,
					const char **why)
{
	struct guest_kernel *kernel = zalloc(sizeof(*kernel));
	struct rodata rodata = {};
	struct guest_page page;
	bool found = false;

	*why = "there is not enough memory";
	if (!kernel)
		return NULL;

	INIT_LIST_HEAD(&kernel->modules);
	kernel->space = *space;
	space->mem->budget = GUEST_READ_BUDGET;

	for (int second = 0; second < 2 && !found; second++) {
		u64 addr = anchor(space, regs, second);

		if (guest_addr__is_kernel(addr))
			found = find_symbols(kernel, window(space, addr), &rodata);
	}

	if (!found || !guest_space__translate(space, kernel->marks[0].addr, &page)) {
		*why = "it is not Linux with kallsyms, is still booting, or has rodata=off";
		free(rodata.data);
		guest_kernel__delete(kernel);
		return NULL;
	}

	/* The search is over, and the budget bounds the rest. */
	space->mem->may_read = NULL;
	kernel->mark_gpa = page.gpa;
	choose_root(kernel, regs);
	read_release(kernel, &rodata);
	if (space->arch == GUEST_ARCH_X86)
		read_orc(kernel);
	read_btf(kernel, &rodata);
	free(rodata.data);

	find_landmarks(kernel);
	if (kernel->layout.module.known)
		kernel->module_list = guest_symtab__addr(&kernel->core.symtab, "modules");
	return kernel;
}

void guest_kernel__delete(struct guest_kernel *kernel)
{
	if (!kernel)
		return;

	guest_modules__exit(kernel);
	guest_symtab__exit(&kernel->core.symtab);
	guest_orc__exit(&kernel->core.orc);
	free(kernel);
}

static bool is_rebuilt(const struct guest_kernel *kernel, const struct guest_space *space)
{
	size_t len = strlen(kernel->banner);
	char banner[sizeof(kernel->banner)];

	return len && guest_space__read(space, kernel->banner_addr, banner, len) &&
	       memcmp(banner, kernel->banner, len);
}

/* Whether @space, which is of a later sample, maps this boot now. */
enum guest_presence guest_kernel__presence(struct guest_kernel *kernel,
					   const struct guest_space *space)
{
	const struct guest_mark *mark = &kernel->marks[0];
	struct guest_page page;
	u64 value;

	if (!guest_space__translate(space, mark->addr, &page) ||
	    !guest_mem__read(space->mem, page.gpa, &value, sizeof(value)) || value != mark->value)
		return GUEST_KERNEL_ABSENT;

	if (page.gpa != kernel->mark_gpa || is_rebuilt(kernel, space))
		return GUEST_KERNEL_MOVED;

	if (!kernel->own_root)
		kernel->space = *space;
	return GUEST_KERNEL_PRESENT;
}

/* What this kernel's samples will lack, and why. NULL if nothing. */
const char *guest_kernel__shortcoming(const struct guest_kernel *kernel)
{
	if (!guest_symtab__find(&kernel->core.symtab, "init_task"))
		return "its kernel lacks CONFIG_KALLSYMS_ALL, so tasks and modules are unknown";
	if (kernel->uses_orc && !kernel->orc_format)
		return "its ORC tables are not understood, so callers are unknown";
#ifndef HAVE_LIBBPF_SUPPORT
	return "perf was built without libbpf, so tasks and modules are unknown";
#endif
	if (!kernel->layout.task.known)
		return "its kernel has no usable BTF, so tasks and modules are unknown";
	return NULL;
}

/* The code at @addr, or NULL. Valid until the next call. */
struct guest_text *guest_kernel__text(struct guest_kernel *kernel, u64 addr)
{
	if (guest_range__has(&kernel->core.range, addr) ||
	    guest_range__has(&kernel->init_text, addr))
		return &kernel->core;

	return guest_addr__is_kernel(addr) ? guest_modules__find(kernel, addr) : NULL;
}
