// SPDX-License-Identifier: GPL-2.0
/*
 * Show a sample with the kernel that perf found in its guest while recording. Each
 * names the images that it goes with, so no order of records can mix boots up.
 */
#include "guest-boot.h"

#include <errno.h>
#include <limits.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include <stdlib.h>
#include <string.h>

#include "callchain.h"
#include "debug.h"
#include "dso.h"
#include "event.h"
#include "evsel.h"
#include "guest-image.h"
#include "guest-resolve.h"
#include "guest-symbols.h"
#include "guest-vm.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "sample.h"
#include "session.h"
#include "symbol.h"
#include "util.h"

/* Stands for the callers that are missing. No code is there, and it is no context marker. */
#define TRUNCATED_IP	(-4096ULL)
#define TRUNCATED_NAME	"[truncated]"

struct vm_image {
	struct guest_image image;
	/* Made when it is first needed. */
	struct map *map;
};

/**
 * struct guest_boot - The images of one machine.
 * @images: Those of the recording that are this VM's.
 * @nr: How many.
 * @room: How many fit.
 * @seen: The last serial that was looked at for that.
 * @uses_orc: Whether any kernel among them does.
 * @first: The index of the kernel that is mapped.
 * @mapped: The images from @first up to this index are.
 * @truncated: The map for TRUNCATED_IP.
 * @told: Whether the user knows that the cache lacks a file.
 */
struct guest_boot {
	struct vm_image *images;
	size_t nr, room;
	u32 seen;
	bool uses_orc;
	size_t first, mapped;
	struct map *truncated;
	bool told;
};

/* A pipe, or a live tool, adds images as it goes. */
static int collect_images(struct machine *machine, struct guest_boot *boot)
{
	struct perf_env *env = machine__session_env(machine);
	struct guest_image image;

	while (env && perf_env__guest_image(env, boot->seen + 1, &image)) {
		boot->seen++;
		if ((pid_t)image.pid != machine->pid || image.start >= image.end)
			continue;

		if (realloc_array_as_needed(boot->images, boot->room, boot->nr, NULL))
			return -ENOMEM;
		boot->images[boot->nr++] = (struct vm_image){ .image = image };
		boot->uses_orc |= !!(image.flags & GUEST_IMAGE_ORC);
	}
	return 0;
}

static struct map *load_image(struct machine *machine, const struct guest_image *image)
{
	bool module = image->flags & GUEST_IMAGE_MODULE;
	struct guest_boot *boot = machine->guest_boot;
	char path[PATH_MAX], name[sizeof(image->name) + 2];
	struct guest_symfile file = {};
	struct map *map;

	/* Of a kernel that the user has a file for, only the address matters. */
	if (module || !guest_symbols__named(machine)) {
		file.data = guest_image__load(image, path, sizeof(path));
		if (!file.data && !boot->told) {
			ui__warning("VM %s: %s is missing or damaged.\n%s\n",
				    perf_env__vm_name(machine__session_env(machine), machine->pid),
				    path, "Bring it from the recording host with 'perf archive'.");
			boot->told = true;
		}
	}

	scnprintf(name, sizeof(name), "[%s]", image->name);
	map = guest_symbols__new_map(machine, module ? name : machine->mmap_name,
				     file.data ? &file : NULL, image->base, image->start,
				     image->end);
	free(file.data);

	if (map && module)
		dso__set_is_kmod(map__dso(map));
	return map;
}

/* The same image comes again whenever a module that was in use has gone. */
static struct map *image_map(struct machine *machine, struct vm_image *wanted)
{
	for (struct vm_image *old = wanted; !wanted->map && old-- > machine->guest_boot->images; ) {
		if (old->image.base == wanted->image.base && old->image.end == wanted->image.end &&
		    !strcmp(old->image.name, wanted->image.name) &&
		    !memcmp(old->image.hash, wanted->image.hash, sizeof(old->image.hash)))
			wanted->map = map__get(old->map);
	}

	if (!wanted->map)
		wanted->map = load_image(machine, &wanted->image);
	return wanted->map;
}

static void unmap_images(struct machine *machine)
{
	guest_symbols__unmap_all(machine);
	machine->guest_boot->mapped = 0;
}

static int overlaps(struct map *map, void *other)
{
	return map__start(map) < map__end(other) && map__start(other) < map__end(map);
}

static int map_image(struct machine *machine, struct vm_image *image)
{
	struct maps *kmaps = machine__kernel_maps(machine);
	struct map *map = image_map(machine, image);

	if (!map)
		return -ENOMEM;

	/* A module gives way to those from the user's file. */
	if (image->image.flags & GUEST_IMAGE_MODULE)
		return maps__for_each_map(kmaps, overlaps, map) ? 0 : maps__insert(kmaps, map);

	machine->vmlinux_map = map__get(map);
	return maps__insert(kmaps, map) ?:
	       map__set_kallsyms_ref_reloc_sym(map, "_stext", image->image.start);
}

static bool is_module(const struct guest_boot *boot, size_t index)
{
	return boot->images[index].image.flags & GUEST_IMAGE_MODULE;
}

/* Map the kernel that came last up to @serial, and the modules after it. */
static int map_images(struct machine *machine, u32 serial)
{
	struct guest_boot *boot = machine->guest_boot;
	bool named = guest_symbols__named(machine);
	size_t first, end;
	int err = 0;

	/* The user's file takes the place of our map. Anything else that does has less. */
	if (boot->mapped && !named &&
	    !RC_CHK_EQUAL(machine__kernel_map(machine), boot->images[boot->first].map))
		boot->mapped = 0;

	if (boot->mapped && serial >= boot->images[boot->first].image.serial &&
	    serial <= boot->images[boot->mapped - 1].image.serial)
		return 0;

	for (end = boot->nr; end && boot->images[end - 1].image.serial > serial; )
		end--;
	for (first = end; first && is_module(boot, first - 1); )
		first--;

	if (!first--) {
		if (!named)
			unmap_images(machine);
		return 0;
	}

	if (!boot->mapped || first != boot->first) {
		unmap_images(machine);
		boot->first = first;
		boot->mapped = first;
	}

	while (!err && boot->mapped < end)
		err = map_image(machine, &boot->images[boot->mapped++]);
	return err;
}

static int map_truncated(struct machine *machine, struct guest_boot *boot)
{
	struct map *map = maps__find(machine__kernel_maps(machine), TRUNCATED_IP);
	bool mapped = map && RC_CHK_EQUAL(map, boot->truncated);
	struct symbol *sym;

	map__put(map);
	if (mapped)
		return 0;

	if (!boot->truncated) {
		map = guest_symbols__new_map(machine, TRUNCATED_NAME, NULL, 0, TRUNCATED_IP,
					     TRUNCATED_IP + 1);
		sym = map ? symbol__new(TRUNCATED_IP, 1, STB_GLOBAL, STT_FUNC, TRUNCATED_NAME) :
		      NULL;
		if (!sym) {
			map__put(map);
			return -ENOMEM;
		}
		dso__insert_symbol(map__dso(map), sym);
		dso__set_is_kmod(map__dso(map));
		boot->truncated = map;
	}
	return maps__fixup_overlap_and_insert(machine__kernel_maps(machine), boot->truncated);
}

/* Keep the first @keep entries of the callchain, and say that there were more. */
static int truncate_chain(struct machine *machine, struct perf_sample *sample, u64 keep)
{
	struct ip_callchain *chain;

	if (sample->callchain->ips[sample->callchain->nr - 1] == TRUNCATED_IP)
		return 0;

	chain = malloc(sizeof(*chain) + (keep + 1) * sizeof(u64));
	if (!chain)
		return -ENOMEM;

	memcpy(chain->ips, sample->callchain->ips, keep * sizeof(u64));
	chain->ips[keep] = TRUNCATED_IP;
	chain->nr = keep + 1;

	if (sample->merged_callchain)
		free(sample->callchain);
	sample->callchain = chain;
	sample->merged_callchain = true;
	return map_truncated(machine, machine->guest_boot);
}

static int mark_chain(struct machine *machine, struct perf_sample *sample)
{
	const struct perf_event_attr *attr = &sample->evsel->core.attr;
	u8 end = sample->guest_info.chain_end;

	if (!sample->callchain || sample->callchain->nr < 2 || end == PERF_GUEST_END_NONE)
		return 0;

	/* First, as loading the user's files moves maps about. */
	guest_symbols__load(machine, sample->ip);

	if (guest_note__serial(sample) && attr->sample_type & PERF_SAMPLE_GUEST_STACK)
		return end == PERF_GUEST_END_ROOT ? 0 :
		       truncate_chain(machine, sample, sample->callchain->nr);

	/* KVM followed a register that this kernel uses for other things. */
	if (machine->guest_boot->uses_orc || guest_symbols__use_orc(machine))
		return truncate_chain(machine, sample, 2);
	return 0;
}

/* Before @sample, which is in the kernel of the guest @machine, is looked up. */
int guest_boot__prepare(struct machine *machine, struct perf_sample *sample)
{
	struct guest_boot *boot = machine->guest_boot;
	int err;

	if (machine__is_host(machine) || !sample->evsel || symbol_conf.guest_code)
		return 0;

	if (!boot) {
		boot = zalloc(sizeof(*boot));
		if (!boot)
			return -ENOMEM;
		machine->guest_boot = boot;
	}

	err = collect_images(machine, boot);

	/* --guestmount and a guest's own kcore are the user's files too. */
	if (!err && boot->nr && sample->evsel->core.attr.sample_type & PERF_SAMPLE_GUEST_READS &&
	    !*machine->root_dir && !machine->kallsyms_filename)
		err = map_images(machine, guest_note__serial(sample));

	return err ?: mark_chain(machine, sample);
}

void guest_boot__exit(struct machine *machine)
{
	struct guest_boot *boot = machine->guest_boot;

	if (!boot)
		return;

	for (size_t i = 0; i < boot->nr; i++)
		map__put(boot->images[i].map);
	map__put(boot->truncated);
	free(boot->images);
	zfree(&machine->guest_boot);
}
