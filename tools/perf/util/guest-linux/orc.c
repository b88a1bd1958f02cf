// SPDX-License-Identifier: GPL-2.0
/* The ORC tables of an x86 guest, in each format that Linux has had since 6.1. */
#include "orc.h"

#include <linux/kernel.h>
#include <linux/perf_guest.h>
#include <linux/unaligned.h>
#include <stdlib.h>
#include <string.h>

#include "../partition-point.h"
#include "paging.h"

#define ENTRIES_MAX	0x200000

/* The bytes of an entry. */
enum { SP_OFFSET = 0, BP_OFFSET = 2, BASES = 4, FLAGS = 5 };

static const u8 first_bases[] = {
	GUEST_ORC_BASE_NONE, GUEST_ORC_BASE_PREV_SP, PERF_GUEST_X86_DX, PERF_GUEST_X86_DI,
	PERF_GUEST_X86_BP, PERF_GUEST_X86_SP, PERF_GUEST_X86_R8 + 2, PERF_GUEST_X86_R8 + 5,
	GUEST_ORC_BASE_BP_INDIRECT, GUEST_ORC_BASE_SP_INDIRECT,
};

static const u8 renumbered_bases[] = {
	GUEST_ORC_BASE_NONE, PERF_GUEST_X86_AX, PERF_GUEST_X86_DX, PERF_GUEST_X86_SP,
	PERF_GUEST_X86_BP, PERF_GUEST_X86_DI, PERF_GUEST_X86_R8 + 2, PERF_GUEST_X86_R8 + 5,
	GUEST_ORC_BASE_PREV_SP, GUEST_ORC_BASE_SP_INDIRECT, GUEST_ORC_BASE_BP_INDIRECT,
};

bool guest_orc__read(struct guest_orc *orc, const struct guest_space *space, u64 ips, u64 entries,
		     u64 nr)
{
	if (nr > ENTRIES_MAX)
		return false;

	orc->addr = ips;
	orc->nr = nr;
	orc->ips = guest_space__dup(space, ips, nr * sizeof(*orc->ips), UINT32_MAX);
	orc->entries = guest_space__dup(space, entries, nr * GUEST_ORC_ENTRY_SIZE, UINT32_MAX);
	if (!orc->ips || !orc->entries)
		guest_orc__exit(orc);
	return orc->nr;
}

void guest_orc__exit(struct guest_orc *orc)
{
	free(orc->ips);
	free(orc->entries);
	memset(orc, 0, sizeof(*orc));
}

static u8 decode_base(enum guest_orc_format format, u8 nr)
{
	if (format == GUEST_ORC_RENUMBERED)
		return nr < ARRAY_SIZE(renumbered_bases) ? renumbered_bases[nr] :
		       GUEST_ORC_BASE_INVALID;
	return nr < ARRAY_SIZE(first_bases) ? first_bases[nr] : GUEST_ORC_BASE_INVALID;
}

static struct guest_orc_rule decode(enum guest_orc_format format, const u8 *entry)
{
	struct guest_orc_rule rule = {
		.sp_offset	= get_unaligned_le16(entry + SP_OFFSET),
		.bp_offset	= get_unaligned_le16(entry + BP_OFFSET),
		.sp_base	= decode_base(format, entry[BASES] & 0xf),
		.bp_base	= decode_base(format, entry[BASES] >> 4),
	};
	unsigned int flags = entry[FLAGS], type;

	if (format >= GUEST_ORC_6_4) {
		type = flags & 7;
		rule.signal = flags & 8;
	} else if (rule.sp_base == GUEST_ORC_BASE_NONE) {
		type = flags & (format == GUEST_ORC_6_1 ? 4 : 8) ? GUEST_ORC_END :
		       GUEST_ORC_UNDEFINED;
	} else {
		type = GUEST_ORC_CALL + (flags & 3);
		rule.signal = format == GUEST_ORC_6_1 ? type != GUEST_ORC_CALL : flags & 4;
	}

	rule.type = type <= GUEST_ORC_IRET_REGS ? type : GUEST_ORC_UNDEFINED;
	return rule;
}

/*
 * The first formats have no header, and a distribution's patches change the hash
 * in that of the later ones. But every function begins with its return address
 * on top of the stack, and each format has another way to say so.
 */
enum guest_orc_format guest_orc__format(const struct guest_orc *orc)
{
	u32 votes[GUEST_ORC_RENUMBERED + 1] = {}, voters = 0;
	bool fourth_flag = false;

	for (u32 i = 0; i < orc->nr; i++) {
		const u8 *entry = orc->entries + i * GUEST_ORC_ENTRY_SIZE;

		fourth_flag |= !!(entry[FLAGS] & 8);
		if (get_unaligned_le16(entry + SP_OFFSET) != sizeof(u64) || voters == 1000)
			continue;

		voters++;
		for (int format = GUEST_ORC_6_1; format <= GUEST_ORC_RENUMBERED; format++) {
			struct guest_orc_rule rule = decode(format, entry);

			votes[format] += rule.type == GUEST_ORC_CALL &&
					 rule.sp_base == PERF_GUEST_X86_SP;
		}
	}

	for (int format = GUEST_ORC_6_1 + fourth_flag; format <= GUEST_ORC_RENUMBERED; format++) {
		if (votes[format] > voters / 2)
			return format;
	}
	return GUEST_ORC_UNKNOWN;
}

/* The rule of the last entry at or before @ip. */
struct guest_orc_rule guest_orc__find(const struct guest_orc *orc, enum guest_orc_format format,
				      u64 ip)
{
	u32 low = partition_point(i, orc->nr,
				  orc->addr + i * sizeof(*orc->ips) + orc->ips[i] <= ip);

	if (!low)
		return (struct guest_orc_rule){ .type = GUEST_ORC_UNDEFINED };
	return decode(format, orc->entries + (low - 1) * GUEST_ORC_ENTRY_SIZE);
}
