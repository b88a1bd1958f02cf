/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_MEMORY_H
#define __PERF_GUEST_LINUX_MEMORY_H

#include <linux/perf_guest.h>
#include <linux/types.h>
#include <stdbool.h>
#include <sys/types.h>

/* A prime, as page tables are used at the same offsets of their pages. */
#define GUEST_MEM_LINES		61
#define GUEST_MEM_LINE_SIZE	256

/**
 * struct guest_mem - A VM's RAM, as its VMM maps it.
 * @pid: The VMM.
 * @vm_id: The VM that @slots describe.
 * @generation: Their generation.
 * @slots: In order of guest-physical address.
 * @nr_slots: How many have arrived.
 * @budget: Bytes that may still be read. The owner refills it.
 * @bytes_read: Bytes read so far.
 * @bytes_copied: Those that were read in bulk, unlike page tables.
 * @error: Why the VMM's memory was last refused as a whole, or zero.
 * @may_read: If the owner has set it, asked before each read from the VMM.
 * @tags: One more than the address of each of @lines, or zero.
 * @lines: Recent small reads, which are mostly of page tables.
 */
struct guest_mem {
	pid_t pid;
	u64 vm_id, generation;
	struct perf_guest_memslot *slots;
	size_t nr_slots;
	u64 budget, bytes_read, bytes_copied;
	int error;
	bool (*may_read)(struct guest_mem *mem, u64 gpa, size_t size);
	u64 tags[GUEST_MEM_LINES];
	u8 lines[GUEST_MEM_LINES][GUEST_MEM_LINE_SIZE];
};

int guest_mem__add_slots(struct guest_mem *mem, const struct perf_guest_memslots *record);
void guest_mem__exit(struct guest_mem *mem);
void guest_mem__forget(struct guest_mem *mem);
bool guest_mem__read(struct guest_mem *mem, u64 gpa, void *buf, size_t size);

#endif /* __PERF_GUEST_LINUX_MEMORY_H */
