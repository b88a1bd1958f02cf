/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_SYMBOLS_H
#define __PERF_GUEST_SYMBOLS_H

#include <stdbool.h>
#include <sys/types.h>

#include "guest-symfile.h"

struct addr_location;
struct machine;
struct machines;
struct map;
struct option;
struct perf_env;

#define OPT_GUEST_SYMFILE(name, kind, help)					\
	OPT_CALLBACK(0, name, (void *)kind, "[vm=]file", help, guest_symbols__parse_option)

#define OPTS_GUEST_SYMBOLS()							\
	OPT_GUEST_SYMFILE("guestvmlinux", GUEST_SYMFILE_ELF,			\
			  "guest's vmlinux or other ELF image, with @address if it was moved"), \
	OPT_GUEST_SYMFILE("guestkallsyms", GUEST_SYMFILE_KALLSYMS,		\
			  "guest's /proc/kallsyms or System.map"),		\
	OPT_GUEST_SYMFILE("guestmodules", GUEST_SYMFILE_MODULES,		\
			  "guest's /proc/modules")

/* The files named on this command line, last first. */
extern struct list_head guest_symfiles;

int guest_symbols__parse_option(const struct option *opt, const char *arg, int unset);

struct perf_env *machine__session_env(struct machine *machine);
bool guest_symbols__named_for(struct perf_env *env, pid_t pid);
bool guest_symbols__named(struct machine *machine);

void guest_symbols__load(struct machine *machine, u64 addr);
bool guest_symbols__use_orc(struct machine *machine);
struct map *guest_symbols__new_map(struct machine *machine, const char *name,
				   const struct guest_symfile *file, u64 base, u64 start, u64 end);
void guest_symbols__unmap_all(struct machine *machine);
void guest_symbols__account(struct machine *machine, const struct addr_location *al);
void guest_symbols__warn(struct machines *machines);
void guest_symbols__exit(struct machine *machine);
void guest_symbols__purge(struct list_head *files);

#endif /* __PERF_GUEST_SYMBOLS_H */
