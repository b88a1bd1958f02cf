// SPDX-License-Identifier: GPL-2.0
/*
 * The path of a guest's program means nothing on the host, where another program
 * may have it. Such a DSO is found by its build ID or below the guest's root.
 */
#include "guest-dso.h"

#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "dso.h"
#include "machine.h"
#include "path.h"
#include "printable.h"
#include "symbol.h"

static const struct machine *dso__guest(const struct dso *const_dso)
{
	struct dso *dso = (struct dso *)const_dso;
	const struct machine *machine;

	if (!dso__dsos(dso))
		return NULL;

	machine = container_of(dso__dsos(dso), struct machine, dsos);
	return machine->machines && machine != &machine->machines->host ? machine : NULL;
}

static const struct machine *dso__guest_if_user(const struct dso *dso)
{
	return dso__kernel(dso) || dso__is_kmod(dso) ? NULL : dso__guest(dso);
}

/* For a @name from the file of @dso. In a kallsyms, a tab comes before the module. */
void dso__clean_name(const struct dso *dso, char *name)
{
	char *tab;

	if (!name || !dso__guest(dso))
		return;

	tab = strchr(name, '\t');
	make_printable(name);
	if (tab && dso__kernel(dso))
		*tab = '\t';
}

bool dso__is_guest_user(const struct dso *dso)
{
	return dso__guest_if_user(dso);
}

/* Put @path below the guest's root if @dso has one, and else below --symfs. */
int dso__join_root(const struct dso *dso, char *buf, size_t size, const char *path)
{
	const struct machine *guest = dso__guest_if_user(dso);

	if (guest && *guest->root_dir)
		return path__join(buf, size, guest->root_dir, path);
	return __symbol__join_symfs(buf, size, path);
}

/* May @filename stand for @dso? A guest's ".." and links must not lead out of its root. */
bool dso__root_holds(const struct dso *dso, const char *filename)
{
	const struct machine *guest = dso__guest_if_user(dso);
	char *root, *file;
	bool holds;

	if (!guest)
		return true;

	root = realpath(*guest->root_dir ? guest->root_dir : symbol_conf.symfs, NULL);
	file = root ? realpath(filename, NULL) : NULL;
	holds = file && strstarts(file, root) && (!root[1] || file[strlen(root)] == '/');
	free(file);
	free(root);
	return holds;
}

/* Where the path of @dso leads on this machine. Returns -1 if nowhere. */
int dso__path_in_root(const struct dso *dso, char *buf, size_t size)
{
	dso__join_root(dso, buf, size, dso__long_name(dso));
	if (dso__root_holds(dso, buf))
		return 0;

	*buf = '\0';
	return -1;
}
