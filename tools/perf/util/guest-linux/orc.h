/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_ORC_H
#define __PERF_GUEST_LINUX_ORC_H

#include <linux/types.h>
#include <stdbool.h>

struct guest_space;

#define GUEST_ORC_ENTRY_SIZE	6

/* By the first release that has it. */
enum guest_orc_format {
	GUEST_ORC_UNKNOWN,
	GUEST_ORC_6_1,		/* type:2 end:1 */
	GUEST_ORC_6_3,		/* type:2 signal:1 end:1 */
	GUEST_ORC_6_4,		/* type:3 signal:1 */
	GUEST_ORC_RENUMBERED,	/* the same, with other numbers for the registers */
};

enum guest_orc_type {
	GUEST_ORC_UNDEFINED,
	GUEST_ORC_END,
	GUEST_ORC_CALL,
	GUEST_ORC_REGS,
	GUEST_ORC_IRET_REGS,
};

/* After the general registers, which go by enum perf_guest_regs_x86. */
enum guest_orc_base {
	GUEST_ORC_BASE_NONE = 16,
	GUEST_ORC_BASE_PREV_SP,
	GUEST_ORC_BASE_SP_INDIRECT,
	GUEST_ORC_BASE_BP_INDIRECT,
	GUEST_ORC_BASE_INVALID,
};

/* An entry of any format. */
struct guest_orc_rule {
	enum guest_orc_type type;
	u8 sp_base, bp_base;
	s16 sp_offset, bp_offset;
	/* The next frame was interrupted, so its address is not after a call. */
	bool signal;
};

/* The two tables of a kernel or a module. The guest has @ips at @addr. */
struct guest_orc {
	u64 addr;
	s32 *ips;
	u8 *entries;
	u32 nr;
};

bool guest_orc__read(struct guest_orc *orc, const struct guest_space *space, u64 ips, u64 entries,
		     u64 nr);
void guest_orc__exit(struct guest_orc *orc);
enum guest_orc_format guest_orc__format(const struct guest_orc *orc);
struct guest_orc_rule guest_orc__find(const struct guest_orc *orc, enum guest_orc_format format,
				      u64 ip);

#endif /* __PERF_GUEST_LINUX_ORC_H */
