/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_IMAGE_H
#define __PERF_GUEST_IMAGE_H

#include <linux/types.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct perf_env;
struct perf_sample;

#define GUEST_IMAGE_HASH_SIZE	32

/* Without it, a kernel, which replaces all earlier images of its VM. */
#define GUEST_IMAGE_MODULE	0x1
/* The kernel keeps no frame pointers. */
#define GUEST_IMAGE_ORC		0x2

/**
 * struct guest_image - A kernel or module in a VM, as in HEADER_GUEST_IMAGES.
 * @base: What the addresses in its file of symbols are relative to.
 * @start: Where its code begins. For a kernel that is _stext.
 * @end: Where that ends.
 * @serial: Counts the images of a recording, from one.
 * @pid: The VMM.
 * @flags: GUEST_IMAGE_*.
 * @reserved: Zero.
 * @hash: BLAKE2s of that file, which it names.
 * @name: The kernel's release, or the module's name.
 */
struct guest_image {
	u64 base, start, end;
	u32 serial, pid, flags, reserved;
	u8 hash[GUEST_IMAGE_HASH_SIZE];
	char name[56];
};

/*
 * What perf leaves in PERF_SAMPLE_GUEST_READS of a sample whose boot it knew.
 * The cookie has the serial of the VM's latest image in its lower half.
 */
enum { GUEST_NOTE_COOKIE, GUEST_NOTE_PID_TID, GUEST_NOTE_COMM, GUEST_NOTE_WORDS = 4 };
#define GUEST_NOTE_MAGIC	0x4c696e7500000000ULL

u32 guest_note__serial(const struct perf_sample *sample);

int perf_env__init_guest_images(struct perf_env *env);
void perf_env__purge_guest_images(struct perf_env *env);
int perf_env__add_guest_image(struct perf_env *env, struct guest_image *image);
bool perf_env__guest_image(struct perf_env *env, u32 serial, struct guest_image *image);
void perf_env__fprintf_guest_images(struct perf_env *env, const char *prefix, FILE *fp);

int guest_image__store(struct guest_image *image, const char *text, size_t size);
char *guest_image__load(const struct guest_image *image, char *path, size_t path_size);

#endif /* __PERF_GUEST_IMAGE_H */
