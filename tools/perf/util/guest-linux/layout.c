// SPDX-License-Identifier: GPL-2.0
/* Take the layout of a guest kernel's structures from its BTF. */
#include "layout.h"

#include <limits.h>
#include <linux/compiler.h>
#include <linux/kernel.h>
#include <linux/unaligned.h>
#include <string.h>

#ifdef HAVE_LIBBPF_SUPPORT
#include <bpf/btf.h>
#include <bpf/libbpf.h>

/* Anonymous members can form cycles, or a tree of any size. */
#define NESTING_MAX	8
#define MEMBERS_MAX	4096
#define STRING_MAX	1024
#define MOD_INIT_TEXT	4

struct search {
	const struct btf *btf;
	const char *name;
	size_t len;
	unsigned int members;
};

/* The type behind any typedefs and qualifiers, or of an array's first element. */
static const struct btf_type *resolve(const struct btf *btf, u32 id)
{
	for (int i = 0; i < NESTING_MAX; i++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (type && btf_is_array(type))
			id = btf_array(type)->type;
		else if (type && (btf_is_mod(type) || btf_is_typedef(type)))
			id = type->type;
		else
			return type;
	}
	return NULL;
}

/* Returns the member's type and adds its offset to @bits, or returns zero. */
static u32 find_member(struct search *search, const struct btf_type *type, int depth, u64 *bits)
{
	if (!type || !btf_is_composite(type) || depth == NESTING_MAX)
		return 0;

	for (u32 i = 0; i < btf_vlen(type) && search->members++ < MEMBERS_MAX; i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *name = btf__name_by_offset(search->btf, member->name_off);
		u32 id = 0;

		if (!name || btf_member_bitfield_size(type, i))
			continue;

		if (!*name)
			id = find_member(search, resolve(search->btf, member->type), depth + 1,
					 bits);
		else if (!strncmp(name, search->name, search->len) && !name[search->len])
			id = member->type;

		if (id) {
			*bits += btf_member_bit_offset(type, i);
			return id;
		}
	}
	return 0;
}

static const struct btf_type *find_struct(const struct btf *btf, const char *name)
{
	s32 id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);

	return id > 0 ? btf__type_by_id(btf, id) : NULL;
}

/* The @offset in @type of @path, such as "arch.num_orcs", if it has at least @size bytes. */
static bool field(const struct btf *btf, const struct btf_type *type, const char *path, s64 size,
		  u32 *offset)
{
	struct search search = { .btf = btf, .name = path };
	u64 bits = 0;
	u32 id;

	do {
		search.len = strcspn(search.name, ".");
		id = find_member(&search, type, 0, &bits);
		if (!id)
			return false;

		type = resolve(btf, id);
		search.name += search.len;
	} while (*search.name++);

	*offset = bits / 8;
	return !(bits % 8) && bits / 8 < GUEST_STRUCT_MAX && btf__resolve_size(btf, id) >= size;
}

static void parse_module_init(struct guest_layout *layout, const struct btf *btf,
			      const struct btf_type *type)
{
	const struct btf_type *memory = find_struct(btf, "module_memory");
	typeof(layout->module_init) *init = &layout->module_init;

	if (memory && memory->size < GUEST_STRUCT_MAX) {
		init->text = layout->module.text + MOD_INIT_TEXT * memory->size;
		init->text_size = layout->module.text_size + MOD_INIT_TEXT * memory->size;
	} else if (!field(btf, type, "init_layout.base", 8, &init->text) ||
		   !field(btf, type, "init_layout.text_size", 4, &init->text_size)) {
		return;
	}

	init->known = field(btf, type, "kallsyms", 8, &init->kallsyms) &&
		      field(btf, type, "core_kallsyms", 8, &init->core_kallsyms);
}

static void parse_module(struct guest_layout *layout, const struct btf *btf)
{
	const struct btf_type *type = find_struct(btf, "module");
	typeof(layout->module_orc) *orc = &layout->module_orc;
	typeof(layout->module) *module = &layout->module;
	/* Since 6.4 each kind of memory is apart, and MOD_TEXT is the first. */
	bool text = (field(btf, type, "mem.base", 8, &module->text) &&
		     field(btf, type, "mem.size", 4, &module->text_size)) ||
		    (field(btf, type, "core_layout.base", 8, &module->text) &&
		     field(btf, type, "core_layout.text_size", 4, &module->text_size));

	module->known = text &&
			field(btf, type, "state", 4, &module->state) &&
			field(btf, type, "list.next", 8, &module->list) &&
			field(btf, type, "name", 56, &module->name) &&
			field(btf, type, "core_kallsyms.symtab", 8, &module->symtab) &&
			field(btf, type, "core_kallsyms.num_symtab", 4, &module->num_symtab) &&
			field(btf, type, "core_kallsyms.strtab", 8, &module->strtab) &&
			field(btf, type, "core_kallsyms.typetab", 8, &module->typetab);

	parse_module_init(layout, btf, type);

	orc->known = field(btf, type, "arch.num_orcs", 4, &orc->nr) &&
		     field(btf, type, "arch.orc_unwind_ip", 8, &orc->ips) &&
		     field(btf, type, "arch.orc_unwind", 8, &orc->entries);
}

/* Check what libbpf does not. */
static bool is_sane(const void *data, size_t size)
{
	const struct btf_header *given = data;
	struct btf_header header = {};
	u64 at, end;

	if (size < sizeof(header))
		return false;

	/* An older header ends before the layout section's fields. */
	memcpy(&header, data, min_t(size_t, sizeof(header), get_unaligned(&given->hdr_len)));
	at = (u64)header.hdr_len + header.str_off;
	end = at + header.str_len;
	if (header.magic != BTF_MAGIC || header.hdr_len % sizeof(u32) || end > size)
		return false;

	/* It compares each type's name with the next one's, and all may share one. */
	for (size_t len; at < end; at += len + 1) {
		len = strnlen(data + at, end - at);
		if (len > STRING_MAX)
			return false;
	}

	at = (u64)header.hdr_len + header.layout_off;
	end = at + header.layout_len;
	if (end > size)
		return false;

	/* It works out the size of a type of unknown kind in an int. */
	for (; at + sizeof(struct btf_layout) <= end; at += sizeof(struct btf_layout)) {
		const u8 *elem_size = data + at + offsetof(struct btf_layout, elem_sz);

		if (*elem_size >= INT_MAX / BTF_MAX_VLEN)
			return false;
	}
	return true;
}

bool guest_layout__parse(struct guest_layout *layout, const void *data, size_t size)
{
	/* libbpf would quote the guest's strings. */
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	struct btf *btf = is_sane(data, size) ? btf__new(data, size) : NULL;
	const struct btf_type *type;

	memset(layout, 0, sizeof(*layout));
	if (btf) {
		btf__set_pointer_size(btf, sizeof(u64));

		type = find_struct(btf, "task_struct");
		layout->task.known = field(btf, type, "pid", 4, &layout->task.pid) &&
				     field(btf, type, "tgid", 4, &layout->task.tgid) &&
				     field(btf, type, "comm", 16, &layout->task.comm);
		layout->task_stack.known = field(btf, type, "stack", 8, &layout->task_stack.offset);

		layout->pcpu_hot.known = field(btf, find_struct(btf, "pcpu_hot"), "current_task", 8,
					       &layout->pcpu_hot.current_task);
		layout->rq.known = field(btf, find_struct(btf, "rq"), "curr", 8, &layout->rq.curr);

		type = find_struct(btf, "pt_regs");
		layout->pt_regs.known = type && type->size < GUEST_STRUCT_MAX;
		layout->pt_regs.size = type ? type->size : 0;
		layout->stackframe.known = layout->pt_regs.known &&
					   field(btf, type, "stackframe", 16,
						 &layout->stackframe.offset);

		parse_module(layout, btf);
	}

	btf__free(btf);
	libbpf_set_print(print);
	return layout->task.known;
}
#else
bool guest_layout__parse(struct guest_layout *layout, const void *data __maybe_unused,
			 size_t size __maybe_unused)
{
	memset(layout, 0, sizeof(*layout));
	return false;
}
#endif
