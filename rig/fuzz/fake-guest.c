// SPDX-License-Identifier: GPL-2.0
/* A Linux guest in 40 KiB, as the fuzzers' seed. */
#include "fake-guest.h"

#include <bpf/btf.h>
#include <elf.h>
#include <linux/perf_guest.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array)	(sizeof(array) / sizeof(*(array)))
#define BTF_AT		(ADDR(RODATA) + 2 * PAGE + 2048)

/* Offsets in the page of data. */
enum { LIST = 0, ORC_IPS = 64, ORC = 128, MODULE = 256, SYMTAB = 512, STRTAB = 600, TYPETAB = 620,
	MODULE_ORC_IPS = 640, MODULE_ORC = 656 };

struct module {
	u64 state, next;
	char name[56];
	u64 base, size, symtab, num_symtab, strtab, typetab, num_orcs, orc_ips, orc;
};

struct symbol {
	u64 addr;
	char name[40];
};

static u8 *put(u8 *to, u64 value, size_t size)
{
	return (u8 *)memcpy(to, &value, size) + size;
}

static int add_struct(struct btf *btf, const char *name, int size, int type, const char **members)
{
	int id = btf__add_struct(btf, name, size);

	for (int i = 0; members[i]; i++)
		btf__add_field(btf, members[i], type, 64 * i, 0);
	return id;
}

size_t fake_btf(u8 *to, const char *unused_name)
{
	struct btf *btf = btf__new_empty();
	int word = btf__add_int(btf, "long", 8, 0), name = btf__add_array(btf, word, word, 7);
	int list = add_struct(btf, "list_head", 8, word, (const char *[]){ "next", NULL });
	int memory = add_struct(btf, "module_memory", 16, word, (const char *[]){ "base", "size",
				NULL });
	int memories = btf__add_array(btf, word, memory, 1);
	int kallsyms = add_struct(btf, "mod_kallsyms", 32, word,
				  (const char *[]){ "symtab", "num_symtab", "strtab", "typetab",
				  NULL });
	int arch = add_struct(btf, "mod_arch_specific", 24, word,
			      (const char *[]){ "num_orcs", "orc_unwind_ip", "orc_unwind", NULL });
	int ids = add_struct(btf, NULL, 16, word, (const char *[]){ "pid", "tgid", NULL });
	const void *data;
	__u32 size;

	btf__add_struct(btf, "module", sizeof(struct module));
	btf__add_field(btf, "state", word, 0, 0);
	btf__add_field(btf, "list", list, 8 * offsetof(struct module, next), 0);
	btf__add_field(btf, "name", name, 8 * offsetof(struct module, name), 0);
	btf__add_field(btf, "mem", memories, 8 * offsetof(struct module, base), 0);
	btf__add_field(btf, "core_kallsyms", kallsyms, 8 * offsetof(struct module, symtab), 0);
	btf__add_field(btf, "arch", arch, 8 * offsetof(struct module, num_orcs), 0);
	btf__add_struct(btf, "task_struct", 128);
	btf__add_field(btf, NULL, ids, 64, 0);
	btf__add_field(btf, "stack", word, 192, 0);
	btf__add_field(btf, "comm", name, 256, 0);
	btf__add_struct(btf, "pt_regs", 336);
	btf__add_field(btf, "stackframe", memory, 8 * 304, 0);

	btf__add_str(btf, unused_name);
	data = btf__raw_data(btf, &size);
	memcpy(to, data, size);
	btf__free(btf);
	return size;
}

static int by_address(const void *a, const void *b)
{
	u64 left = ((const struct symbol *)a)->addr, right = ((const struct symbol *)b)->addr;

	return (left > right) - (left < right);
}

static u8 *align(u8 *start, u8 *at, enum kallsyms_style style)
{
	return at + (-(at - start) & (style == SELF_RELATIVE ? 3 : 7));
}

static u8 *put_offsets(u8 *start, u8 *at, const struct symbol *syms, enum kallsyms_style style)
{
	for (int i = 0; i < NR_SYMBOLS; i++) {
		u64 offset = syms[i].addr - ADDR(TEXT);

		if (style == SELF_RELATIVE)
			offset = syms[i].addr - (ADDR(RODATA) + (at - start));
		at = put(at, style <= ABSOLUTE_PERCPU ? ~offset : offset, 4);
	}
	return style == SELF_RELATIVE ? at : put(align(start, at, style), ADDR(TEXT), 8);
}

static void put_kallsyms(u8 *start, size_t btf_size, enum kallsyms_style style)
{
	struct symbol syms[NR_SYMBOLS] = {
		{ ADDR(TEXT), "T_stext" }, { ADDR(RODATA), "T_etext" },
		{ ADDR(TEXT), "Tvectors" }, { ADDR(TEXT) + 0x800, "T__entry_text_start" },
		{ ADDR(TEXT) + 0x800, "Thandle_exception" }, { ADDR(TEXT) + 0x800,
		"tel0t_64_sync" },
		{ ADDR(TEXT) + 0x820, "tel0t_32_error" }, { ADDR(TEXT) + 0x840, "tret_to_kernel" },
		{ ADDR(TEXT) + 0x860, "tret_to_user" }, { ADDR(TEXT) + 0x860,
		"Tret_from_exception" },
		{ ADDR(TEXT) + 0x880, "T__entry_text_end" }, { ADDR(TEXT) + 0x880,
		"Tret_from_fork" },
		{ ADDR(TEXT) + 0x900, "T__x86_indirect_thunk_rax" },
		{ ADDR(TEXT) + 0x920, "T__x86_indirect_thunk_r15" },
		{ ADDR(TEXT) + 0x940, "T__x86_return_thunk" }, { ADDR(TEXT) + 0xa00, "Tleaf" },
		{ BTF_AT, "R__start_BTF" }, { BTF_AT + btf_size, "R__stop_BTF" },
		{ ADDR(RODATA) + BANNER, "Rlinux_banner" }, { ADDR(TEXT) + 0x980, "T__switch_to" },
		{ ADDR(DATA) + LIST, "Dmodules" }, { ADDR(DATA) + 8, "Dcurrent_task" },
		{ ADDR(DATA) + 8, "D__entry_task" }, { ADDR(DATA) + 16, "Dinit_task" },
		{ ADDR(DATA) + ORC_IPS, "R__start_orc_unwind_ip" },
		{ ADDR(DATA) + ORC_IPS + 4 * 4, "R__stop_orc_unwind_ip" },
		{ ADDR(DATA) + ORC, "R__start_orc_unwind" },
		{ ADDR(DATA) + ORC + 4 * GUEST_ORC_ENTRY_SIZE, "R__stop_orc_unwind" },
	};
	u32 markers[NR_SYMBOLS / 256 + 1];
	u8 *at = start + 8, *names;

	for (int i = 0; i < NR_SYMBOLS; i++) {
		if (!syms[i].addr) {
			syms[i].addr = ADDR(TEXT) + 0xb00 + i;
			sprintf(syms[i].name, "t%c%c", 'a' + i % 26, 'a' + i / 26);
		}
	}
	qsort(syms, NR_SYMBOLS, sizeof(*syms), by_address);

	if (style == OFFSETS_FIRST)
		at = put_offsets(start, at, syms, style);
	names = align(start, put(at, NR_SYMBOLS, 4), style);
	at = names;
	for (int i = 0; i < NR_SYMBOLS; i++) {
		size_t len = strlen(syms[i].name);

		if (!(i % 256))
			markers[i / 256] = at - names;
		/* The long form of a length. */
		at = i == 300 ? put(at, 0x80 | len, 2) : put(at, len, 1);
		at = (u8 *)memcpy(at, syms[i].name, len) + len;
	}
	at = align(start, (u8 *)memcpy(align(start, at, style), markers, sizeof(markers)) +
			  sizeof(markers), style);
	if (style == OFFSETS_FIRST)
		at = (u8 *)memset(at, 1, 3 * NR_SYMBOLS) + 3 * NR_SYMBOLS;

	for (int i = 0; i < 256; i++)
		at = put(at, i ?: 1, 2);
	for (int i = 0; i < 256; i++)
		at = put(at, 2 * i, 2);
	if (style != OFFSETS_FIRST)
		put_offsets(start, at, syms, style);
}

/* @type counts from a call, as the first formats do. A negative one ends the stack. */
static void put_orc(u8 *data, int ips, int entries, int i, u64 ip, int sp_offset, int type,
		    enum guest_orc_format format)
{
	u8 *at = put(data + entries + i * GUEST_ORC_ENTRY_SIZE, sp_offset, 4);

	put(data + ips + 4 * i, ip - (ADDR(DATA) + ips + 4 * i), 4);
	at[0] = type < 0 ? 0 : format == GUEST_ORC_RENUMBERED ? 3 : 5;
	if (format >= GUEST_ORC_6_4)
		at[1] = type + 2;
	else
		at[1] = type >= 0 ? type : format == GUEST_ORC_6_1 ? 4 : 8;
}

static void put_data(u8 *data, enum guest_orc_format format)
{
	const Elf64_Sym syms[] = { {}, { .st_name = 1, .st_value = ADDR(MODULE_TEXT) } };
	const struct module module = {
		.next = ADDR(DATA) + LIST, .name = "a.b", .base = ADDR(MODULE_TEXT), .size = PAGE,
		.symtab = ADDR(DATA) + SYMTAB, .num_symtab = COUNT(syms),
		.strtab = ADDR(DATA) + STRTAB, .typetab = ADDR(DATA) + TYPETAB, .num_orcs = 1,
		.orc_ips = ADDR(DATA) + MODULE_ORC_IPS, .orc = ADDR(DATA) + MODULE_ORC,
	};

	put(data + LIST, ADDR(DATA) + MODULE + offsetof(struct module, next), 8);
	memcpy(data + MODULE, &module, sizeof(module));
	memcpy(data + SYMTAB, syms, sizeof(syms));
	memcpy(data + STRTAB + 1, "in\033[m/odule\n", 13);
	data[TYPETAB + 1] = 't';

	put_orc(data, ORC_IPS, ORC, 0, ADDR(TEXT) + 0x800, 0, 1, format);
	put_orc(data, ORC_IPS, ORC, 1, ADDR(TEXT) + 0x880, 0, -1, format);
	put_orc(data, ORC_IPS, ORC, 2, ADDR(TEXT) + 0x940, 8, 0, format);
	put_orc(data, ORC_IPS, ORC, 3, ADDR(TEXT) + 0xa00, 8, 0, format);
	put_orc(data, MODULE_ORC_IPS, MODULE_ORC, 0, ADDR(MODULE_TEXT), 16, 0, format);
}

/* The same module at the same addresses, with another name for its function. */
void fake_rebuild_module(struct fake_guest *guest)
{
	u8 *data = BYTES(guest, DATA);

	memcpy(data + STRTAB + 1, "rebuilt", 8);
	put(data + MODULE + offsetof(struct module, typetab), ADDR(DATA) + TYPETAB - 1, 8);
	data[TYPETAB] = 't';
}

static u64 entry(enum guest_arch arch, u64 page, bool table, bool write, bool exec)
{
	if (arch == GUEST_ARCH_X86)
		return page << 12 | 1 | (table || write) << 1 | (u64)!(table || exec) << 63;
	if (arch == GUEST_ARCH_ARM64)
		return page << 12 | 3 | (table ? 0 : !write << 7 | (u64)!exec << 53);
	return page << 10 | 1 | (table ? 0 : 2 | write << 2 | exec << 3);
}

static void put_tables(u8 *ram, enum guest_arch arch)
{
	for (int level = 0; level < TABLE_PAGES - 1; level++)
		put(ram + level * PAGE + 8 * (ADDR(TEXT) >> (39 - 9 * level) & 511),
		    entry(arch, level + 1, true, false, false), 8);

	for (int page = 0; page < IMAGE_PAGES; page++)
		put(ram + (TABLE_PAGES - 1) * PAGE + 8 * page,
		    entry(arch, TABLE_PAGES + page, false, page == DATA,
			  page == TEXT || page == MODULE_TEXT), 8);
}

/* On arm64 and riscv the leaf has no frame, so its caller is only in the link register. */
static void put_sample(struct fake_guest *guest, enum guest_arch arch)
{
	u64 *regs = guest->sample.regs, *stack = guest->sample.stack;
	u8 *call = BYTES(guest, MODULE_TEXT) + CALLER_IP % PAGE - 4;

	guest->sample.arch = arch;
	if (arch == GUEST_ARCH_X86) {
		regs[PERF_GUEST_X86_CR0] = 1U << 31;
		regs[PERF_GUEST_X86_EFER] = 1 << 10;
		regs[PERF_GUEST_X86_IP] = LEAF_IP;
		regs[PERF_GUEST_X86_SP] = STACK;
		stack[0] = CALLER_IP;
		stack[2] = ENTRY_IP;
		stack[3 + 16] = USER_IP;
		stack[3 + 17] = 0x33;
	} else if (arch == GUEST_ARCH_ARM64) {
		regs[PERF_GUEST_ARM64_SCTLR_EL1] = 1;
		regs[PERF_GUEST_ARM64_TCR_EL1] = 2U << 30 | 16 << 16;
		regs[PERF_GUEST_ARM64_VBAR_EL1] = ADDR(TEXT);
		regs[PERF_GUEST_ARM64_PC] = LEAF_IP;
		regs[PERF_GUEST_ARM64_LR] = CALLER_IP ^ 0x2aULL << 48;
		regs[PERF_GUEST_ARM64_SP] = STACK;
		regs[PERF_GUEST_ARM64_FP] = STACK;
		put(call, 0x94000000, 4);
		stack[0] = STACK + 16 + 304;
		stack[1] = ENTRY_IP;
		stack[2 + 32] = USER_IP;
	} else {
		regs[PERF_GUEST_RISCV_SATP] = 9ULL << 60;
		regs[PERF_GUEST_RISCV_STVEC] = ADDR(TEXT) + 0x800;
		regs[PERF_GUEST_RISCV_PC] = LEAF_IP;
		regs[PERF_GUEST_RISCV_RA] = CALLER_IP;
		regs[PERF_GUEST_RISCV_SP] = STACK;
		regs[PERF_GUEST_RISCV_FP] = STACK + 16;
		put(call, 0xef, 4);
		stack[1] = ENTRY_IP;
		stack[2] = USER_IP;
	}
}

void fake_guest(struct fake_guest *guest, enum guest_arch arch, enum kallsyms_style style,
		enum guest_orc_format format)
{
	static const char banner[] = "Linux version 7.3.0 #1";
	u8 *rodata = BYTES(guest, RODATA);

	memset(guest, 0, sizeof(*guest));
	put_tables(guest->ram, arch);
	put_kallsyms(rodata, fake_btf(rodata + (BTF_AT - ADDR(RODATA)), ""), style);
	memcpy(rodata + BANNER, banner, sizeof(banner));
	put_data(BYTES(guest, DATA), format);
	put_sample(guest, arch);
}
