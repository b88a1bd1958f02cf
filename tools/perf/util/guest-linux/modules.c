// SPDX-License-Identifier: GPL-2.0
/*
 * Follow a guest's modules. The guest announces nothing, so a module is read
 * when an address falls into it, and checked whenever one does again. The list
 * may change under the walk, and need not end.
 */
#include "modules.h"

#include <elf.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <linux/zalloc.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"
#include "memory.h"

#define MODULE_SYMBOLS_MAX	0x40000
#define MODULE_TEXT_MAX		SZ_256M
/* For all that one boot loads and reloads. */
#define MODULE_BYTES_MAX	SZ_256M
/* Addresses in BPF programs and trampolines never turn up in the list. */
#define SCAN_INTERVAL_MS	20
#define MODULE_STATE_UNFORMED	3

/**
 * struct guest_module - A module that samples have been in.
 * @node: In guest_kernel::modules.
 * @addr: Where the guest has its struct module.
 * @init: Whether this is its code that is freed after initialization.
 * @text: What has been read of it.
 * @stamp: Of the build that was read.
 * @checked: When it was last compared with the guest's.
 * @gone: When it was first found missing, or zero.
 * @usable: Until then, samples may be of the module that was here before.
 */
struct guest_module {
	struct list_head node;
	u64 addr;
	bool init;
	struct guest_text text;
	u64 stamp, checked, gone, usable;
};

/* Zero if it cannot be read. */
static u64 member(const struct guest_kernel *kernel, u64 addr, u32 offset, size_t size)
{
	u64 value = 0;

	return guest_space__read(&kernel->space, addr + offset, &value, size) ? value : 0;
}

static struct guest_range read_range(const struct guest_kernel *kernel, u64 addr, bool init)
{
	const struct guest_layout *layout = &kernel->layout;
	u64 start = member(kernel, addr, init ? layout->module_init.text : layout->module.text,
			   sizeof(u64));
	u64 size = member(kernel, addr, init ? layout->module_init.text_size :
			  layout->module.text_size,
			  sizeof(u32));

	return (struct guest_range){ start, size <= MODULE_TEXT_MAX ? start + size : start };
}

static bool read_identity(const struct guest_kernel *kernel, u64 addr, bool init,
			  struct guest_text *text)
{
	const typeof(kernel->layout.module) *layout = &kernel->layout.module;

	if (!guest_space__read(&kernel->space, addr + layout->name, text->name, GUEST_NAME_LEN) ||
	    member(kernel, addr, layout->state, sizeof(u32)) >= MODULE_STATE_UNFORMED)
		return false;

	text->name[GUEST_NAME_LEN - 1] = '\0';
	/* Only a kernel's DSO has a dot in its name. */
	strreplace(text->name, '.', '_');
	guest_name__clean(text->name, strlen(text->name));
	text->range = read_range(kernel, addr, init);
	return *text->name && guest_addr__is_kernel(text->range.start);
}

/* Where a struct module would be if its core_kallsyms were the table that @module needs. */
static u64 symbols_owner(const struct guest_kernel *kernel, const struct guest_module *module)
{
	const typeof(kernel->layout.module_init) *init = &kernel->layout.module_init;

	if (!module->init)
		return module->addr;
	return member(kernel, module->addr, init->kallsyms, sizeof(u64)) - init->core_kallsyms;
}

/* The types follow the names, which bounds those. */
static void read_symbols(const struct guest_kernel *kernel, struct guest_module *module)
{
	const typeof(kernel->layout.module) *layout = &kernel->layout.module;
	const struct guest_space *space = &kernel->space;
	u64 owner = symbols_owner(kernel, module);
	u64 nr = member(kernel, owner, layout->num_symtab, sizeof(u32));
	u64 symtab = member(kernel, owner, layout->symtab, sizeof(u64));
	u64 strtab = member(kernel, owner, layout->strtab, sizeof(u64));
	u64 typetab = member(kernel, owner, layout->typetab, sizeof(u64));
	u64 size = typetab - strtab;
	Elf64_Sym *syms = guest_space__dup(space, symtab, nr * sizeof(*syms),
					   MODULE_SYMBOLS_MAX * sizeof(*syms));
	char *types = guest_space__dup(space, typetab, nr, MODULE_SYMBOLS_MAX);
	char *names = guest_space__dup(space, strtab, size, SZ_16M);
	struct guest_text *text = &module->text;

	if (syms && types && names && guest_symtab__reserve(&text->symtab, nr)) {
		for (u64 i = 0; i < nr; i++) {
			u64 at = syms[i].st_name;

			/* Local labels and mapping symbols lie within functions. */
			if (at < size && !strchr("$.", names[at]) &&
			    guest_range__has(&text->range, syms[i].st_value))
				guest_symtab__add(&text->symtab, syms[i].st_value, types[i],
						  names + at,
						  strnlen(names + at,
							  min_t(u64, size - at, GUEST_SYMBOL_LEN)));
		}
		guest_symtab__sort(&text->symtab);
	}

	free(syms);
	free(types);
	free(names);
}

static void read_orc(const struct guest_kernel *kernel, struct guest_module *module)
{
	const typeof(kernel->layout.module_orc) *layout = &kernel->layout.module_orc;

	if (kernel->orc_format && layout->known)
		guest_orc__read(&module->text.orc, &kernel->space,
				member(kernel, module->addr, layout->ips, sizeof(u64)),
				member(kernel, module->addr, layout->entries, sizeof(u64)),
				member(kernel, module->addr, layout->nr, sizeof(u32)));
}

/* What was passed on cannot be taken back, so the owner starts again. */
static void unpublish(struct guest_kernel *kernel)
{
	struct guest_module *module;

	kernel->core.published = false;
	list_for_each_entry(module, &kernel->modules, node)
		module->text.published = false;
}

static void drop(struct guest_kernel *kernel, struct guest_module *module)
{
	if (module->text.published)
		unpublish(kernel);

	list_del(&module->node);
	guest_symtab__exit(&module->text.symtab);
	guest_orc__exit(&module->text.orc);
	free(module);
}

void guest_modules__exit(struct guest_kernel *kernel)
{
	struct guest_module *module, *next;

	list_for_each_entry_safe(module, next, &kernel->modules, node) {
		module->text.published = false;
		drop(kernel, module);
	}
}

/* A rebuilt module often gets the same addresses, but seldom tables of the same size. */
static u64 read_stamp(const struct guest_kernel *kernel, u64 addr)
{
	const struct guest_layout *layout = &kernel->layout;
	u64 stamp = member(kernel, addr, layout->module.typetab, sizeof(u64));

	if (layout->module_orc.known)
		stamp ^= member(kernel, addr, layout->module_orc.nr, sizeof(u32)) << 32;
	return stamp;
}

static bool is_unchanged(const struct guest_kernel *kernel, const struct guest_module *module)
{
	struct guest_text now;

	return read_identity(kernel, module->addr, module->init, &now) &&
	       !strcmp(now.name, module->text.name) &&
	       read_stamp(kernel, module->addr) == module->stamp &&
	       now.range.start == module->text.range.start &&
	       now.range.end == module->text.range.end;
}

static bool was_listed(const struct guest_kernel *kernel, u64 ip)
{
	for (unsigned int i = 0; i < kernel->nr_listed; i++) {
		if (guest_range__has(&kernel->listed[i], ip))
			return true;
	}
	return false;
}

/* The struct module whose code has @ip, or zero. */
static u64 scan(struct guest_kernel *kernel, u64 ip, bool *init)
{
	u64 node = kernel->module_list;
	bool due = kernel->now >= kernel->next_scan;
	unsigned int seen = 0;
	int i;

	if (!node || kernel->module_bytes > MODULE_BYTES_MAX || !(due || was_listed(kernel, ip)))
		return 0;

	for (i = 0; i < GUEST_MODULES_MAX; i++) {
		u64 addr;

		node = member(kernel, node, 0, sizeof(u64));
		if (!node || node == kernel->module_list)
			break;

		addr = node - kernel->layout.module.list;
		for (int kind = 0; kind <= kernel->layout.module_init.known; kind++) {
			struct guest_range range = read_range(kernel, addr, kind);

			kernel->listed[seen++] = range;
			*init = kind;
			if (guest_range__has(&range, ip))
				return addr;
		}
	}

	/* A list that changes gets no second chance, and a longer one is walked less often. */
	kernel->nr_listed = due ? seen : 0;
	kernel->next_scan = kernel->now + SCAN_INTERVAL_MS + i / 2;
	return 0;
}

static struct guest_module *load(struct guest_kernel *kernel, u64 addr, bool init)
{
	struct guest_module *module = zalloc(sizeof(*module)), *old, *next;
	u64 before = kernel->space.mem->bytes_read;
	const struct guest_range *range;

	if (!module || !read_identity(kernel, addr, init, &module->text)) {
		kernel->next_scan = kernel->now + SCAN_INTERVAL_MS;
		kernel->nr_listed = 0;
		free(module);
		return NULL;
	}

	range = &module->text.range;
	list_for_each_entry_safe(old, next, &kernel->modules, node) {
		if (old->text.range.start >= range->end || range->start >= old->text.range.end)
			continue;

		/* Samples still to come can be in the old one only if it was in use lately. */
		if (strcmp(old->text.name, module->text.name))
			module->usable =
				max(module->usable, old->checked + 2 * GUEST_SAMPLE_AGE_MS);
		drop(kernel, old);
	}

	module->addr = addr;
	module->init = init;
	module->stamp = read_stamp(kernel, addr);
	module->checked = kernel->now;
	read_symbols(kernel, module);
	read_orc(kernel, module);
	list_add(&module->node, &kernel->modules);

	/* The fixed part also bounds the length of our own list. */
	kernel->module_bytes += kernel->space.mem->bytes_read - before +
				module->text.symtab.names.len +
				MODULE_BYTES_MAX / (4 * GUEST_MODULES_MAX);
	return module;
}

static struct guest_module *lookup(struct guest_kernel *kernel, u64 ip)
{
	struct guest_module *module;

	list_for_each_entry(module, &kernel->modules, node) {
		if (guest_range__has(&module->text.range, ip)) {
			list_move(&module->node, &kernel->modules);
			return module;
		}
	}
	return NULL;
}

/* Samples from before @module went may be on their way. */
static bool may_linger(const struct guest_kernel *kernel, const struct guest_module *module)
{
	if (kernel->now - module->checked > 2 * GUEST_SAMPLE_AGE_MS)
		return false;

	/* The next module's init code takes the same addresses. The list begins with the latest. */
	return !module->init || member(kernel, kernel->module_list, 0, sizeof(u64)) ==
				module->addr + kernel->layout.module.list;
}

struct guest_text *guest_modules__find(struct guest_kernel *kernel, u64 ip)
{
	struct guest_module *module = lookup(kernel, ip);
	bool init = false;
	u64 addr;

	if (module && !module->gone && module->checked != kernel->now) {
		if (is_unchanged(kernel, module))
			module->checked = kernel->now;
		else
			module->gone = kernel->now;
	}

	if (!module || module->gone) {
		addr = scan(kernel, ip, &init);
		if (addr && load(kernel, addr, init))
			module = lookup(kernel, ip);
	}

	if (module && module->gone && !may_linger(kernel, module)) {
		drop(kernel, module);
		return NULL;
	}

	return module && kernel->now >= module->usable ? &module->text : NULL;
}
