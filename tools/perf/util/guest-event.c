// SPDX-License-Identifier: GPL-2.0
/* The layout of what the kernel writes about guests. */
#include "guest-event.h"

#include <byteswap.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "debug.h"
#include "event.h"
#include "sample.h"

/* Take a count of @unit bytes each at *@pos, and that many. Returns them, or NULL. */
static const void *take_array(const void **pos, const void *end, size_t unit, u64 *count)
{
	const void *data = *pos + sizeof(u64);

	if (data > end)
		return NULL;

	*count = *(const u64 *)*pos;
	if (*count > (end - data) / unit || *count * unit % sizeof(u64))
		return NULL;

	*pos = data + *count * unit;
	return data;
}

static bool take_words(const void **pos, const void *end, struct guest_words *words)
{
	words->values = take_array(pos, end, sizeof(u64), &words->nr);
	return words->values;
}

/* These fields end a sample. If @swapped, it was swapped as 64-bit words. */
int guest_fields__parse(struct perf_sample *sample, u64 type, const void *pos, const void *end,
			bool swapped)
{
	if (type & PERF_SAMPLE_GUEST_INFO) {
		struct perf_guest_info *info = &sample->guest_info;
		u64 word;

		if (pos + sizeof(word) > end)
			return -EFAULT;

		word = swapped ? bswap_64(*(const u64 *)pos) : *(const u64 *)pos;
		memcpy(info, &word, sizeof(*info));
		if (swapped) {
			info->vcpu_idx = bswap_32(info->vcpu_idx);
			info->flags = bswap_16(info->flags);
		}
		pos += sizeof(word);
	}

	if ((type & PERF_SAMPLE_GUEST_REGS) && !take_words(&pos, end, &sample->guest_regs))
		return -EFAULT;

	if (type & PERF_SAMPLE_GUEST_STACK) {
		sample->guest_stack.data = take_array(&pos, end, 1, &sample->guest_stack.size);
		if (!sample->guest_stack.data)
			return -EFAULT;
	}

	if ((type & PERF_SAMPLE_GUEST_READS) && !take_words(&pos, end, &sample->guest_reads))
		return -EFAULT;

	return 0;
}

size_t guest_fields__size(const struct perf_sample *sample, u64 type)
{
	size_t size = 0;

	if (type & PERF_SAMPLE_GUEST_INFO)
		size += sizeof(sample->guest_info);
	if (type & PERF_SAMPLE_GUEST_REGS)
		size += sizeof(u64) + sample->guest_regs.nr * sizeof(u64);
	if (type & PERF_SAMPLE_GUEST_STACK)
		size += sizeof(u64) + sample->guest_stack.size;
	if (type & PERF_SAMPLE_GUEST_READS)
		size += sizeof(u64) + sample->guest_reads.nr * sizeof(u64);
	return size;
}

static void *put_array(void *pos, size_t unit, u64 count, const void *data)
{
	/* The source may be the event that is being rewritten. */
	if (count)
		memmove(pos + sizeof(count), data, count * unit);
	*(u64 *)pos = count;
	return pos + sizeof(count) + count * unit;
}

void guest_fields__synthesize(const struct perf_sample *sample, u64 type, void *pos)
{
	if (type & PERF_SAMPLE_GUEST_INFO) {
		memcpy(pos, &sample->guest_info, sizeof(sample->guest_info));
		pos += sizeof(sample->guest_info);
	}
	if (type & PERF_SAMPLE_GUEST_REGS)
		pos = put_array(pos, sizeof(u64), sample->guest_regs.nr, sample->guest_regs.values);
	if (type & PERF_SAMPLE_GUEST_STACK)
		pos = put_array(pos, 1, sample->guest_stack.size, sample->guest_stack.data);
	if (type & PERF_SAMPLE_GUEST_READS)
		put_array(pos, sizeof(u64), sample->guest_reads.nr, sample->guest_reads.values);
}

static void fprintf_words(const char *name, const struct guest_words *words, FILE *fp)
{
	fprintf(fp, "... guest %s: nr:%" PRIu64 "\n", name, words->nr);
	for (u64 i = 0; i < words->nr; i++)
		fprintf(fp, "..... %2" PRIu64 ": %016" PRIx64 "\n", i, words->values[i]);
}

void guest_fields__fprintf(const struct perf_sample *sample, u64 type, FILE *fp)
{
	const struct perf_guest_info *info = &sample->guest_info;

	if (type & PERF_SAMPLE_GUEST_INFO)
		fprintf(fp, "... guest info: vcpu %u, flags %#x, chain end %u\n",
			info->vcpu_idx, info->flags, info->chain_end);
	if (type & PERF_SAMPLE_GUEST_REGS)
		fprintf_words("regs", &sample->guest_regs, fp);
	if (type & PERF_SAMPLE_GUEST_STACK)
		fprintf(fp, "... guest stack: size %" PRIu64 "\n", sample->guest_stack.size);
	if (type & PERF_SAMPLE_GUEST_READS)
		fprintf_words("reads", &sample->guest_reads, fp);
}

/* Whether a PERF_RECORD_GUEST_MEMSLOTS has room for the slots that it counts. */
bool guest_memslots__fit(const union perf_event *event)
{
	const struct perf_record_guest_memslots *record = &event->guest_memslots;

	return record->memslots.nr <=
	       (event->header.size - sizeof(*record)) / sizeof(record->memslots.slots[0]);
}

static size_t fprintf_vcpu(const struct perf_record_guest_vcpu *record, FILE *fp)
{
	const struct perf_guest_vcpu *vcpu = &record->vcpu;

	return fprintf(fp, " %d/%d: vm %" PRI_lu64 " vcpu %u id %u offset %#" PRI_lx64
		       " mult %#" PRI_lx64 " shift %u flags %#x\n",
		       record->pid, record->tid, vcpu->vm_id, vcpu->vcpu_idx, vcpu->vcpu_id,
		       vcpu->offset, vcpu->mult, vcpu->shift, vcpu->flags);
}

static size_t fprintf_memslots(const struct perf_record_guest_memslots *record, FILE *fp)
{
	const struct perf_guest_memslots *memslots = &record->memslots;
	size_t printed;

	printed = fprintf(fp, " %d/%d: vm %" PRI_lu64 " generation %" PRI_lu64 " total %u\n",
			  record->pid, record->tid, memslots->vm_id, memslots->generation,
			  memslots->total);

	for (u32 i = 0; i < memslots->nr; i++) {
		const struct perf_guest_memslot *slot = &memslots->slots[i];

		printed += fprintf(fp, "... %3u: gpa %#" PRI_lx64 " size %#" PRI_lx64
				   " hva %#" PRI_lx64 "\n",
				   memslots->first + i, slot->gpa, slot->size, slot->hva);
	}
	return printed;
}

size_t perf_event__fprintf_guest_record(const union perf_event *event, FILE *fp)
{
	if (event->header.type == PERF_RECORD_GUEST_VCPU)
		return fprintf_vcpu(&event->guest_vcpu, fp);
	return fprintf_memslots(&event->guest_memslots, fp);
}

int perf_event__process_guest_record(const struct perf_tool *tool __maybe_unused,
				     union perf_event *event,
				     struct perf_sample *sample __maybe_unused,
				     struct machine *machine __maybe_unused)
{
	if (dump_trace)
		perf_event__fprintf_guest_record(event, stdout);
	return 0;
}
