/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Page-table entries and frame records with 4 KiB pages, for the VMM and for
 * both rivals. Level 0 is the last.
 */
#ifndef BENCH_PTE_H
#define BENCH_PTE_H

#if defined(__x86_64__)

#define NR_GUEST_REGS		PERF_GUEST_X86_MAX
#define FRAME_BIAS		0
#define ENTRY_TABLE		0x23
#define ENTRY_LEAF(level)	((level) ? 0xe3 : 0x63)
#define entry_from_gpa(gpa)	(gpa)
#define entry_to_gpa(entry)	((entry) & 0x000ffffffffff000)
#define entry_is_block(entry)	((entry) & 0x80)

#elif defined(__aarch64__)

#define NR_GUEST_REGS		PERF_GUEST_ARM64_MAX
#define FRAME_BIAS		0
#define ENTRY_TABLE		0x3
#define ENTRY_LEAF(level)	((level) ? 0x401 : 0x403)
#define entry_from_gpa(gpa)	(gpa)
#define entry_to_gpa(entry)	((entry) & 0x0000fffffffff000)
#define entry_is_block(entry)	(!((entry) & 0x2))

#elif defined(__riscv)

#define NR_GUEST_REGS		PERF_GUEST_RISCV_MAX
/* The frame pointer is above the record. */
#define FRAME_BIAS		16
#define ENTRY_TABLE		0x1
#define ENTRY_LEAF(level)	0xcf
#define entry_from_gpa(gpa)	((gpa) >> 2)
#define entry_to_gpa(entry)	((entry) << 2 & 0x00fffffffffff000)
#define entry_is_block(entry)	((entry) & 0xe)

#endif

#define entry_is_valid(entry)	((entry) & 1)
#define level_shift(level)	(12 + 9 * (level))
#define level_index(gva, level)	((gva) >> level_shift(level) & 511)
#define level_offset(gva, level) ((gva) & ((1UL << level_shift(level)) - 1))

#endif
