// SPDX-License-Identifier: GPL-2.0
/* Read guest-physical memory out of the VMM, under the usual ptrace checks. */
#include "memory.h"

#include <errno.h>
#include <linux/kernel.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

/* Take in a PERF_RECORD_GUEST_MEMSLOTS. Each vCPU repeats them, on any CPU. */
int guest_mem__add_slots(struct guest_mem *mem, const struct perf_guest_memslots *record)
{
	struct perf_guest_memslot *slots;

	if (record->vm_id > mem->vm_id ||
	    (record->vm_id == mem->vm_id && record->generation > mem->generation)) {
		mem->vm_id = record->vm_id;
		mem->generation = record->generation;
		mem->nr_slots = 0;
		guest_mem__forget(mem);
	}

	if (record->vm_id != mem->vm_id || record->generation != mem->generation ||
	    record->first != mem->nr_slots || !record->nr)
		return 0;

	slots = reallocarray(mem->slots, mem->nr_slots + record->nr, sizeof(*slots));
	if (!slots)
		return -ENOMEM;

	memcpy(slots + mem->nr_slots, record->slots, record->nr * sizeof(*slots));
	mem->slots = slots;
	mem->nr_slots += record->nr;
	return 0;
}

void guest_mem__exit(struct guest_mem *mem)
{
	free(mem->slots);
}

/* Let later reads see what the guest has written since. */
void guest_mem__forget(struct guest_mem *mem)
{
	memset(mem->tags, 0, sizeof(mem->tags));
}

static int compare_slot(const void *key, const void *member)
{
	const struct perf_guest_memslot *slot = member;
	u64 gpa = *(const u64 *)key;

	return gpa < slot->gpa ? -1 : gpa - slot->gpa >= slot->size;
}

static bool read_vmm(struct guest_mem *mem, u64 gpa, void *buf, size_t size)
{
	if (size > mem->budget || !mem->nr_slots)
		return false;

	mem->budget -= size;
	while (size) {
		const struct perf_guest_memslot *slot;
		struct iovec to, from;
		ssize_t done;

		slot = bsearch(&gpa, mem->slots, mem->nr_slots, sizeof(*slot), compare_slot);
		if (!slot)
			return false;

		to.iov_base = buf;
		to.iov_len = min_t(u64, size, (slot->size - (gpa - slot->gpa)));
		from.iov_base = (void *)(unsigned long)(slot->hva + (gpa - slot->gpa));
		from.iov_len = to.iov_len;

		if (mem->may_read && !mem->may_read(mem, gpa, to.iov_len))
			return false;

		done = process_vm_readv(mem->pid, &to, 1, &from, 1, 0);
		if (done < 0 && errno != EFAULT)
			mem->error = errno;
		if (done <= 0)
			return false;

		mem->bytes_read += done;
		gpa += done;
		buf += done;
		size -= done;
	}
	return true;
}

bool guest_mem__read(struct guest_mem *mem, u64 gpa, void *buf, size_t size)
{
	u64 offset = gpa % GUEST_MEM_LINE_SIZE, start = gpa - offset;
	unsigned int line = (start / GUEST_MEM_LINE_SIZE) % GUEST_MEM_LINES;

	if (size > GUEST_MEM_LINE_SIZE - offset)
		return read_vmm(mem, gpa, buf, size);

	if (mem->tags[line] != start + 1) {
		mem->tags[line] = 0;
		if (!read_vmm(mem, start, mem->lines[line], GUEST_MEM_LINE_SIZE))
			return false;
		mem->tags[line] = start + 1;
	}

	memcpy(buf, mem->lines[line] + offset, size);
	return true;
}
