// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts the instructions of the last job of the benchmark's
 * guest. It leaves "ADDRESS COUNT" lines in the file that is its argument.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cost/bench.h"

/* Debian ships no header for QEMU's plugin interface. */
int qemu_plugin_version = 7;
void qemu_plugin_register_vcpu_tb_trans_cb(u64 id, void (*fn)(void *tb, void *data), void *data);
void qemu_plugin_register_vcpu_tb_exec_cb(void *tb, void (*fn)(unsigned int cpu, void *data),
					  int flags, void *data);
size_t qemu_plugin_tb_n_insns(const void *tb);
void *qemu_plugin_tb_get_insn(const void *tb, size_t index);
u64 qemu_plugin_insn_vaddr(const void *insn);

struct block {
	struct block *next;
	u64 job, runs;
	size_t nr;
	u64 addresses[];
};

static struct block *blocks;
static bool counting;
static FILE *output;
static u64 job;

static void count(unsigned int cpu, void *data)
{
	struct block *block = data;

	if (!counting)
		return;
	if (block->job != job)
		block->runs = 0;
	block->job = job;
	block->runs++;
}

static void start_or_stop(unsigned int cpu, void *start)
{
	counting = start;
	job += counting;
}

static void translated(void *tb, void *data)
{
	u64 first = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(tb, 0));
	size_t nr = qemu_plugin_tb_n_insns(tb);
	struct block *block;

	if (first == GUEST_CODE || first == GUEST_CODE_DONE)
		qemu_plugin_register_vcpu_tb_exec_cb(tb, start_or_stop, 0,
						     first == GUEST_CODE ? tb : NULL);
	if (first - GUEST_CODE < PAGE)
		return;

	block = malloc(sizeof(*block) + nr * sizeof(u64));
	if (!block)
		err(1, "malloc");
	*block = (struct block){ .next = blocks, .nr = nr };
	for (size_t i = 0; i < nr; i++)
		block->addresses[i] = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(tb, i));
	blocks = block;
	qemu_plugin_register_vcpu_tb_exec_cb(tb, count, 0, block);
}

static void report(void)
{
	for (struct block *block = blocks; block; block = block->next)
		for (size_t i = 0; block->job == job && i < block->nr; i++)
			fprintf(output, "%016lx %lu\n", block->addresses[i], block->runs);
}

int qemu_plugin_install(u64 id, const void *info, int argc, char **argv)
{
	output = fopen(strchr(argv[0], '=') + 1, "w");
	if (!output)
		err(1, "%s", argv[0]);
	atexit(report);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated, NULL);
	return 0;
}
