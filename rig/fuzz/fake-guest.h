/* SPDX-License-Identifier: GPL-2.0 */
#ifndef FAKE_GUEST_H
#define FAKE_GUEST_H

#include <linux/types.h>
#include <stddef.h>

#include "guest-linux/orc.h"
#include "guest-linux/paging.h"

#define PAGE		4096
#define NR_SYMBOLS	600

/* The kernel's image, by pages, which RAM has after the page tables. */
enum { TEXT, RODATA, DATA = RODATA + 3, MODULE_TEXT, IMAGE_PAGES, TABLE_PAGES = 4 };
#define ADDR(page)	(0xffffffff81000000ULL + (page) * PAGE)
#define BYTES(g, page)	((g)->ram + (TABLE_PAGES + (page)) * PAGE)

#define STACK		(0xffffc90000004000ULL - 16 - 336)
#define USER_IP		0x401234
#define ENTRY_IP	(ADDR(TEXT) + 0x814)
#define CALLER_IP	(ADDR(MODULE_TEXT) + 0x14)
#define LEAF_IP		(ADDR(TEXT) + 0xa14)
/* From the start of the read-only data. */
#define BANNER		(3 * PAGE - 64)

enum kallsyms_style { OFFSETS_FIRST, ABSOLUTE_PERCPU, BASE_RELATIVE, SELF_RELATIVE, NR_STYLES };

/* A sample in a leaf, called by a module, called by the entry from user mode. */
struct fake_sample {
	u64 arch;
	u64 regs[48];
	u64 stack[64];
};

struct fake_guest {
	struct fake_sample sample;
	u8 ram[(TABLE_PAGES + IMAGE_PAGES) * PAGE];
};

void fake_guest(struct fake_guest *guest, enum guest_arch arch, enum kallsyms_style style,
		enum guest_orc_format format);
void fake_rebuild_module(struct fake_guest *guest);
size_t fake_btf(u8 *to, const char *unused_name);

#endif
