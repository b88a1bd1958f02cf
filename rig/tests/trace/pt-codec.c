// SPDX-License-Identifier: GPL-2.0
/*
 * libipt for scripts. Numbers are hexadecimal.
 *
 * pt-codec encode: read a packet a line, as NAME A B, and print its bytes.
 * pt-codec decode TRACE MTC-PERIOD TSC-PER-CTC: read the memory image, as lines
 * of CR3 ADDRESS SIZE OFFSET FILE, and print each instruction's address and time.
 */
#include <err.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint8_t trace[64 << 20];
static struct pt_config config = {
	.size = sizeof(config),
	.begin = trace,
	.end = trace + sizeof(trace),
};

static int check(int status, const char *what)
{
	if (status < 0)
		errx(1, "%s: %s", what, pt_errstr(pt_errcode(status)));
	return status;
}

static struct pt_packet make_packet(const char *name, uint64_t a, uint64_t b)
{
	const struct pt_packet_ip ip = { .ipc = a, .ip = b };
	const struct {
		const char *name;
		struct pt_packet packet;
	} packets[] = {
		{ "pad", { ppt_pad } },
		{ "psb", { ppt_psb } },
		{ "psbend", { ppt_psbend } },
		{ "ovf", { ppt_ovf } },
		{ "tnt", { a > 6 ? ppt_tnt_64 : ppt_tnt_8, .payload.tnt = { a, b } } },
		{ "tip", { ppt_tip, .payload.ip = ip } },
		{ "pge", { ppt_tip_pge, .payload.ip = ip } },
		{ "pgd", { ppt_tip_pgd, .payload.ip = ip } },
		{ "fup", { ppt_fup, .payload.ip = ip } },
		{ "mode64", { ppt_mode, .payload.mode = { pt_mol_exec, .bits.exec.csl = 1 } } },
		{ "pip", { ppt_pip, .payload.pip = { .cr3 = a, .nr = b } } },
		{ "vmcs", { ppt_vmcs, .payload.vmcs.base = a } },
		{ "tsc", { ppt_tsc, .payload.tsc.tsc = a } },
		{ "tma", { ppt_tma, .payload.tma = { .ctc = a, .fc = b } } },
		{ "mtc", { ppt_mtc, .payload.mtc.ctc = a } },
		{ "cbr", { ppt_cbr, .payload.cbr.ratio = a } },
	};

	for (size_t i = 0; i < sizeof(packets) / sizeof(*packets); i++) {
		if (!strcmp(name, packets[i].name))
			return packets[i].packet;
	}
	errx(1, "No packet is called %s", name);
}

static void encode(void)
{
	struct pt_encoder *encoder = pt_alloc_encoder(&config);
	char name[16];
	uint64_t a, b;

	while (scanf("%15s %" SCNx64 " %" SCNx64, name, &a, &b) == 3) {
		struct pt_packet packet = make_packet(name, a, b);
		int size;

		check(pt_enc_sync_set(encoder, 0), "rewind");
		size = check(pt_enc_next(encoder, &packet), name);
		for (int i = 0; i < size; i++)
			printf("%02x", trace[i]);
		putchar('\n');
	}
}

static void read_image(struct pt_image *image)
{
	struct pt_asid asid = { .size = sizeof(asid), .vmcs = pt_asid_no_vmcs };
	uint64_t address, size, offset;
	char file[4096];

	while (scanf("%" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx64 " %4095[^\n]",
		     &asid.cr3, &address, &size, &offset, file) == 5)
		check(pt_image_add_file(image, file, offset, size, &asid, address), file);
}

static void decode(char **args)
{
	FILE *file = fopen(args[0], "r");
	struct pt_insn_decoder *decoder;
	struct pt_event event;
	struct pt_insn insn;
	uint64_t time = 0;
	int status;

	if (!file)
		err(1, "%s", args[0]);
	config.end = trace + fread(trace, 1, sizeof(trace), file);
	config.mtc_freq = strtoul(args[1], NULL, 16);
	config.cpuid_0x15_ebx = strtoul(args[2], NULL, 16);
	config.cpuid_0x15_eax = 1;

	decoder = pt_insn_alloc_decoder(&config);
	read_image(pt_insn_get_image(decoder));

	status = check(pt_insn_sync_forward(decoder), "sync");
	for (;;) {
		/* pt_insn_time() runs ahead, to the next packet. These events do not. */
		while (status & pts_event_pending) {
			status = check(pt_insn_event(decoder, &event, sizeof(event)), "event");
			if (event.type == ptev_async_branch || event.type == ptev_enabled)
				time = event.tsc;
		}
		if (status & pts_eos)
			break;

		status = check(pt_insn_next(decoder, &insn, sizeof(insn)), "instruction");
		printf("%" PRIx64 " %" PRIx64 "\n", insn.ip, time);
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "encode"))
		encode();
	else if (argc == 5 && !strcmp(argv[1], "decode"))
		decode(argv + 2);
	else
		errx(2, "usage: pt-codec encode | decode TRACE MTC-PERIOD TSC-PER-CTC");
	return 0;
}
