// SPDX-License-Identifier: GPL-2.0
/*
 * The names of VMs. A VM is known by the pid of its VMM, and goes by the name
 * on the VMM's command line, or else by that pid.
 */
#include "guest-vm.h"

#include <api/fs/fs.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "debug.h"
#include "env.h"
#include "intlist.h"
#include "printable.h"
#include "strbuf.h"
#include "target.h"

#define VM_NAME_MAX	255

/* In a tool that watches this host, these stand in for any perf_env's names. */
static struct intlist *live_names;
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;

/* QEMU's syntax: [guest=]NAME among other KEY=VALUE, with ",," for a comma. */
static char *parse_qemu_name(const char *arg)
{
	bool implied = arg[strcspn(arg, "=,")] != '=';
	char name[VM_NAME_MAX + 1];
	size_t len = 0;

	while (*arg) {
		bool wanted = implied || strstarts(arg, "guest=");

		if (wanted && !implied)
			arg += strlen("guest=");
		if (wanted)
			len = 0;
		implied = false;

		while (*arg) {
			char c = *arg++;

			if (c == ',' && *arg != ',')
				break;
			if (c == ',')
				arg++;
			if (wanted && len < VM_NAME_MAX)
				name[len++] = c;
		}
	}
	return len ? strndup(name, len) : NULL;
}

/* The value of @option at @arg, in the same word or the next. */
static const char *option_value(const char *arg, const char *end, const char *option)
{
	if (!strstarts(arg, option))
		return NULL;

	arg += strlen(option);
	return (*arg == '=' || !*arg) && arg + 1 < end ? arg + 1 : NULL;
}

/* @cmdline is as in /proc, with a NUL at @size. The caller frees the result. */
char *guest_vm__parse_name(const char *cmdline, size_t size)
{
	const char *end = cmdline + size, *id = NULL;
	char *name = NULL;

	for (const char *arg = cmdline; arg < end; arg += strlen(arg) + 1) {
		const char *value = option_value(arg, end, "-name") ?:
				    option_value(arg, end, "--name");
		char *later = value ? parse_qemu_name(value) : NULL;

		if (later) {
			free(name);
			name = later;
		}
		id = option_value(arg, end, "--id") ?: id;
	}

	if (!name && id && *id)
		name = strndup(id, VM_NAME_MAX);
	return name;
}

static char *read_name(pid_t pid)
{
	char path[32], *cmdline, *name;
	size_t size;

	scnprintf(path, sizeof(path), "%d/cmdline", pid);
	if (procfs__read_str(path, &cmdline, &size))
		return NULL;

	name = guest_vm__parse_name(cmdline, size);
	free(cmdline);
	return name;
}

static bool runs_vm(pid_t pid)
{
	static const char vm[] = "anon_inode:kvm-vm";
	char path[PATH_MAX], link[sizeof(vm)];
	struct dirent *fd;
	bool found = false;
	DIR *dir;

	scnprintf(path, sizeof(path), "%s/%d/fd", procfs__mountpoint(), pid);
	dir = opendir(path);
	if (!dir)
		return false;

	while (!found && (fd = readdir(dir))) {
		found = readlinkat(dirfd(dir), fd->d_name, link, sizeof(link)) == sizeof(vm) - 1 &&
			!memcmp(link, vm, sizeof(vm) - 1);
	}
	closedir(dir);
	return found;
}

static struct intlist *names_of(struct perf_env *env)
{
	if (live_names || !env)
		return live_names;

	if (!env->vm_names)
		env->vm_names = intlist__new(NULL);
	return env->vm_names;
}

/* Takes @name over. The first name stays, as callers may hold on to it. */
int perf_env__set_vm_name(struct perf_env *env, pid_t pid, char *name)
{
	struct int_node *vm = NULL;
	struct intlist *names;

	pthread_mutex_lock(&names_lock);
	names = names_of(env);
	if (names)
		vm = intlist__findnew(names, pid);
	if (vm && !vm->priv)
		vm->priv = make_printable(name);
	else
		free(name);
	pthread_mutex_unlock(&names_lock);

	return vm ? 0 : -ENOMEM;
}

static const char *find_name(struct perf_env *env, pid_t pid)
{
	struct int_node *vm = NULL;
	struct intlist *names;

	pthread_mutex_lock(&names_lock);
	names = names_of(env);
	if (names)
		vm = intlist__find(names, pid);
	pthread_mutex_unlock(&names_lock);

	return vm ? vm->priv : NULL;
}

bool perf_env__has_vm(struct perf_env *env, pid_t pid)
{
	return find_name(env, pid);
}

/* What to call the VM of process @pid. The result lives as long as @env. */
const char *perf_env__vm_name(struct perf_env *env, pid_t pid)
{
	const char *known = find_name(env, pid);
	char *name;

	if (known)
		return known;

	name = live_names ? read_name(pid) : NULL;
	if (name || asprintf(&name, "%d", pid) >= 0)
		perf_env__set_vm_name(env, pid, name);
	return find_name(env, pid) ?: "?";
}

/* The length of @word if @list begins with it. A name may contain commas. */
static size_t begins_with(const char *list, const char *word)
{
	size_t len = strlen(word);

	return !strncmp(list, word, len) && (!list[len] || list[len] == ',') ? len : 0;
}

static size_t begins_with_vm(const char *list, pid_t pid, const char *name)
{
	char number[16];

	scnprintf(number, sizeof(number), "%d", pid);
	return begins_with(list, name) ?: begins_with(list, number);
}

/* Whether the comma-separated names and pids of @list include this VM. */
bool perf_env__vm_matches(struct perf_env *env, pid_t pid, const char *list)
{
	const char *name = perf_env__vm_name(env, pid);

	while (!begins_with_vm(list, pid, name)) {
		list = strchr(list, ',');
		if (!list++)
			return false;
	}
	return true;
}

/* @fn must not ask for names. Stops at its first result other than zero. */
int perf_env__for_each_vm(struct perf_env *env,
			  int (*fn)(pid_t pid, const char *name, void *data), void *data)
{
	struct intlist *names;
	struct int_node *vm;
	int err = 0;

	pthread_mutex_lock(&names_lock);
	names = names_of(env);
	for (vm = names ? intlist__first(names) : NULL; vm && !err; vm = intlist__next(vm))
		err = fn(vm->i, vm->priv, data);
	pthread_mutex_unlock(&names_lock);

	return err;
}

void perf_env__purge_vms(struct perf_env *env)
{
	struct int_node *vm;

	if (!env->vm_names)
		return;

	intlist__for_each_entry(vm, env->vm_names)
		free(vm->priv);
	intlist__delete(env->vm_names);
	env->vm_names = NULL;
}

/* From now on pids are this host's. Notes the names of the VMs that run. */
int guest_vms__watch(void)
{
	struct dirent *entry;
	DIR *proc;

	if (!live_names)
		live_names = intlist__new(NULL);
	if (!live_names)
		return -ENOMEM;

	proc = opendir(procfs__mountpoint());
	if (!proc)
		return -errno;

	while ((entry = readdir(proc))) {
		pid_t pid = atoi(entry->d_name);
		char *name = pid ? read_name(pid) : NULL;

		/* The name comes first, as a process can have a million files. */
		if (name && runs_vm(pid))
			perf_env__set_vm_name(NULL, pid, name);
		else
			free(name);
	}
	closedir(proc);
	return 0;
}

bool guest_vms__watching(void)
{
	return live_names;
}

struct vm_search {
	const char *list;
	size_t len;
	struct strbuf pids;
};

static int add_if_first(pid_t pid, const char *name, void *data)
{
	struct vm_search *search = data;
	size_t len = begins_with_vm(search->list, pid, name);

	if (!len)
		return 0;

	search->len = max(search->len, len);
	return strbuf_addf(&search->pids, "%s%d", search->pids.len ? "," : "", pid);
}

static int print_vm(pid_t pid, const char *name, void *data __maybe_unused)
{
	pr_err("  %s (pid %d) is running.\n", name, pid);
	return 0;
}

/* Aim @target at the running VMs in @list, after guest_vms__watch(). */
int guest_vms__set_target(struct target *target, const char *list)
{
	struct vm_search search = { .list = list, .pids = STRBUF_INIT };
	int err;

	if (target->pid || target->tid) {
		pr_err("--vm cannot be combined with --pid or --tid.\n");
		return -EINVAL;
	}

	do {
		pid_t pid = atoi(search.list);

		if (pid > 0 && runs_vm(pid))
			perf_env__vm_name(NULL, pid);

		search.len = 0;
		err = perf_env__for_each_vm(NULL, add_if_first, &search);
		if (!err && !search.len) {
			pr_err("No VM that you may inspect has the name or pid '%.*s'.\n",
			       (int)strcspn(search.list, ","), search.list);
			perf_env__for_each_vm(NULL, print_vm, NULL);
			err = -ESRCH;
		}
		search.list += search.len;
	} while (!err && *search.list++);

	if (err) {
		strbuf_release(&search.pids);
		return err;
	}

	target->pid = strbuf_detach(&search.pids, NULL);
	target->system_wide = false;
	return 0;
}
