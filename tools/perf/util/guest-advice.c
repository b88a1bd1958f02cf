// SPDX-License-Identifier: GPL-2.0
/* Tell why a profile lacks guest samples, callers or symbols, and what to do. */
#include "guest-advice.h"

#include <errno.h>
#include <limits.h>
#include <linux/kernel.h>
#include <linux/perf_guest.h>
#include <linux/string.h>
#include <linux/zalloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "addr_location.h"
#include "callchain.h"
#include "debug.h"
#include "dso.h"
#include "evlist.h"
#include "evsel.h"
#include "guest-abi.h"
#include "guest-config.h"
#include "guest-resolve.h"
#include "guest-symbols.h"
#include "guest-vm.h"
#include "intlist.h"
#include "map.h"
#include "printable.h"
#include "sample.h"
#include "session.h"
#include "strbuf.h"
#include "util.h"

/* What can be wrong with the samples of one VM, the most basic first. */
enum lack {
	LACK_ADDRESS,
	LACK_NESTED,
	LACK_PROTECTED,
	LACK_REFUSED,
	LACK_MODE,
	LACK_RESIDENT,
	LACK_FRAME_POINTERS,
	LACK_KERNEL_SYMBOLS,
	LACK_USER_SYMBOLS,
	LACK_USER_FILES,

	LACK_MAX,
};

static const struct {
	const char *what, *cause, *remedy;
} lacks[LACK_MAX] = {
	[LACK_ADDRESS] = {
		"addresses", "it is protected from the host",
		"Run perf inside it."
	},
	[LACK_NESTED] = {
		"symbols or callers", "it was running guests of its own",
		"Run perf kvm inside it."
	},
	[LACK_PROTECTED] = {
		"callers", "its memory is protected from the host",
		"Run perf inside it."
	},
	[LACK_REFUSED] = {
		"callers", "it or the host has opted out",
		"See /proc/PID/guest_introspection and kernel.perf_event_guest_introspection."
	},
	[LACK_MODE] = {
		"callers", "stacks cannot be walked in its CPU mode",
		"Record without -g, or run perf inside it."
	},
	[LACK_RESIDENT] = {
		"callers", "its stacks are not in RAM that the host can read",
		"Give it ordinary memory, not guest_memfd or DAX, and keep it out of swap."
	},
	[LACK_FRAME_POINTERS] = {
		"callers", "its code keeps no frame pointers",
		"Build that code with -fno-omit-frame-pointer."
	},
	[LACK_KERNEL_SYMBOLS] = {
		"kernel symbols", "none were found",
		"Name a copy of its /proc/kallsyms with --guestkallsyms."
	},
	[LACK_USER_SYMBOLS] = {
		"user symbols", "the host cannot see what processes map",
		"Record inside it as well, and merge with 'perf inject --guest-data'."
	},
	[LACK_USER_FILES] = {
		"user symbols", "the host has no unstripped copy of its programs",
		"Bring them with 'perf archive', or name its root with --symfs or --guestmount."
	},
};

/* For each lack, how many of a VM's samples were checked for it, and had it. */
struct tally {
	u64 checked[LACK_MAX], found[LACK_MAX];
};

/* 'perf top' counts in one thread and asks in another. */
static pthread_mutex_t tallies_lock = PTHREAD_MUTEX_INITIALIZER;
static struct intlist *tallies;
static u64 nr_samples, nr_guest_samples, nr_with_callers;

static bool unwanted, guests_expected, events_explained, live;
static char note[512];

/* The user has asked for a profile of guests. */
void guest_advice__expect_guests(void)
{
	guests_expected = true;
}

/* The command shows no profile. */
void guest_advice__turn_off(void)
{
	unwanted = true;
}

static struct tally *findnew_tally(const struct perf_sample *sample)
{
	struct int_node *vm;

	if (!tallies)
		tallies = intlist__new(NULL);

	vm = tallies ? intlist__findnew(tallies, sample->vm_pid) : NULL;
	if (vm && !vm->priv)
		vm->priv = zalloc(sizeof(struct tally));
	return vm ? vm->priv : NULL;
}

static void purge_tallies(void)
{
	struct int_node *vm;

	if (tallies) {
		intlist__for_each_entry(vm, tallies)
			free(vm->priv);
	}
	intlist__delete(tallies);
	tallies = NULL;
	nr_samples = 0;
	nr_guest_samples = 0;
	nr_with_callers = 0;
}

static void check(struct tally *tally, enum lack lack, bool found)
{
	tally->checked[lack]++;
	tally->found[lack] += found;
}

static bool has_callers(const struct ip_callchain *chain)
{
	int frames = 0;

	for (u64 i = 0; chain && i < chain->nr && frames < 2; i++)
		frames += chain->ips[i] < PERF_CONTEXT_MAX;
	return frames == 2;
}

static enum lack why_no_callers(const struct perf_sample *sample)
{
	const struct perf_guest_info *info = &sample->guest_info;

	if (has_callers(sample->callchain))
		return LACK_MAX;
	if (info->flags & PERF_GUEST_PROTECTED)
		return LACK_PROTECTED;
	if (info->flags & PERF_GUEST_REFUSED)
		return LACK_REFUSED;

	switch (info->chain_end) {
	case PERF_GUEST_END_NONE:
	case PERF_GUEST_END_DEPTH:
		return LACK_MAX;
	case PERF_GUEST_END_UNSUPPORTED:
		return LACK_MODE;
	case PERF_GUEST_END_NOT_RAM:
	case PERF_GUEST_END_FAULT:
		return LACK_RESIDENT;
	default:
		return LACK_FRAME_POINTERS;
	}
}

/* Every sample passes here, selected or not. */
void guest_advice__count(const struct perf_sample *sample)
{
	nr_samples++;
	if (cpumode__is_guest(sample->cpumode)) {
		nr_guest_samples++;
		nr_with_callers += has_callers(sample->callchain);
	}
}

/* A tool is about to get @sample. */
void guest_advice__check(const struct perf_sample *sample)
{
	const struct perf_event_attr *attr = &sample->evsel->core.attr;
	struct tally *tally;

	if (!cpumode__is_guest(sample->cpumode))
		return;

	pthread_mutex_lock(&tallies_lock);
	tally = findnew_tally(sample);
	if (tally && attr->sample_type & PERF_SAMPLE_IP)
		check(tally, LACK_ADDRESS, !sample->ip);

	if (tally)
		check(tally, LACK_NESTED, guest_sample__is_nested(sample));

	if (tally && attr->guest_callchain) {
		enum lack why = why_no_callers(sample);

		for (enum lack lack = LACK_PROTECTED; lack <= LACK_FRAME_POINTERS; lack++)
			check(tally, lack, lack == why);
	}
	pthread_mutex_unlock(&tallies_lock);
}

/* A tool has looked the guest's @sample up. */
void guest_advice__check_symbol(const struct perf_sample *sample, const struct addr_location *al)
{
	bool kernel = sample->cpumode == PERF_RECORD_MISC_GUEST_KERNEL;
	struct tally *tally;

	if (addr_location__other_side(al) || guest_sample__is_nested(sample))
		return;

	pthread_mutex_lock(&tallies_lock);
	tally = findnew_tally(sample);
	if (tally && kernel)
		check(tally, LACK_KERNEL_SYMBOLS, !al->sym);
	if (tally)
		check(tally, LACK_USER_SYMBOLS, !kernel && !al->map);
	if (tally && !kernel && al->map)
		check(tally, LACK_USER_FILES, !dso__has_symbols(map__dso(al->map)));
	pthread_mutex_unlock(&tallies_lock);
}

/* Each piece of advice is two lines: what is missing and why, then the @remedy. */
static __printf(3, 4) void advise(struct strbuf *text, const char *remedy, const char *fmt, ...)
{
	char cause[512];
	va_list args;

	va_start(args, fmt);
	vscnprintf(cause, sizeof(cause), fmt, args);
	va_end(args);
	strbuf_addf(text, "No %s.\n%s\n", make_printable(cause), remedy);
}

static bool is_sampling(struct evsel *evsel)
{
	return evsel->core.attr.sample_period && !evsel__is_dummy_event(evsel);
}

static bool wants_guests(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (is_sampling(evsel) && evsel__samples_guest(evsel) &&
		    evsel->core.attr.exclude_host)
			return perf_guest || !exclude_GH_default;
	}
	return guests_expected;
}

/* Whether no event can sample a guest. */
static bool explain_events(struct evlist *evlist, struct strbuf *text)
{
	struct evsel *evsel, *first = NULL;
	const struct perf_event_attr *attr;
	const char *name;

	evlist__for_each_entry(evlist, evsel) {
		if (!is_sampling(evsel))
			continue;
		if (evsel__samples_guest(evsel) && !evsel->core.attr.precise_ip)
			return false;
		if (!first || evsel__samples_guest(evsel))
			first = evsel;
	}
	if (!first)
		return false;

	attr = &first->core.attr;
	name = evsel__name(first);
	if (evsel__samples_guest(first))
		advise(text, "Record it without the p modifier.",
		       "guest samples: %s is precise, and so cannot fire in a guest", name);
	else if (first->fallenback_eopnotsupp || (attr->exclude_guest && attr->exclude_host))
		advise(text, "Record with -e cpu-clock.",
		       "guest samples: the PMU refused %s, as when a VM has a mediated PMU", name);
	else if (attr->exclude_guest)
		advise(text, "Record with 'perf kvm record', and without the H modifier.",
		       "guest samples: %s excludes guests", name);
	else if (!perf_host)
		advise(text, "Show it with --host, or record cycles or cpu-clock.",
		       "guest samples: %s happens only in the host", name);
	return true;
}

/* Why @evsel was not let at the guests' stacks, as far as a recording tells. */
static int callchain_refusal(const struct evsel *evsel)
{
	if (guest_vms__watching())
		return guest_abi__check(GUEST_ABI_CALLCHAIN);

	/* It takes the privilege that sampling a kernel does. */
	return evsel->core.attr.exclude_kernel ? -EACCES : -ENODATA;
}

static void explain_attrs(struct evlist *evlist, struct strbuf *text)
{
	static const char privilege[] = "Record as root, or set kernel.perf_event_paranoid=1.";
	struct evsel *evsel, *flat = NULL;
	bool user_only = false;
	int err = 0;

	evlist__for_each_entry(evlist, evsel) {
		if (!is_sampling(evsel) || !evsel__samples_guest(evsel))
			continue;

		user_only |= evsel->core.attr.exclude_kernel && guest_vms__watching() &&
			     !perf_event_paranoid_check(1);
		if (evsel__has_callchain(evsel) && !evsel->core.attr.guest_callchain &&
		    !nr_with_callers)
			flat = evsel;
	}
	if (flat)
		err = callchain_refusal(flat);

	if (user_only)
		advise(text, privilege, "guest kernel samples%s: that takes privilege",
		       err == -EACCES ? " or callers" : "");

	if (err == -EINVAL)
		advise(text, "Boot one with CONFIG_KVM_GUEST_PROFILING, or do without -g.",
		       "guest callers: this host's kernel cannot walk guest stacks");
	else if (err == -EACCES && !user_only)
		advise(text, privilege, "guest callers: they cannot be recorded without privilege");
	else if (flat && err != -EACCES)
		advise(text, "Use 'perf kvm record -g' on a host with CONFIG_KVM_GUEST_PROFILING.",
		       "guest callers: guest stacks were not walked");
}

static void explain_absence(struct evlist *evlist, struct strbuf *text)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (evsel->core.attr.enable_on_exec && is_sampling(evsel)) {
			advise(text, "Add -a for all VMs, or choose some with --vm.",
			       "guest samples: no VM ran in the command that was profiled");
			return;
		}
	}
	advise(text, "Start one, or give an idle one work.", "guest samples: no VM ran");
}

/* Every profile has a few samples that lack something. */
static bool has_lack(const struct tally *tally, enum lack lack)
{
	if (lack == LACK_KERNEL_SYMBOLS)
		return tally->found[lack] && tally->found[lack] == tally->checked[lack];

	return tally->found[lack] * 4 > tally->checked[lack] * 3;
}

static bool needs_advice(struct perf_env *env, const struct int_node *vm, enum lack lack)
{
	if (!vm->priv || !has_lack(vm->priv, lack))
		return false;

	/* Without addresses nothing else can be had. */
	if (lack != LACK_ADDRESS && has_lack(vm->priv, LACK_ADDRESS))
		return false;

	/* guest_symbols__warn() is the judge of files. */
	return lack != LACK_KERNEL_SYMBOLS || !guest_symbols__named_for(env, vm->i);
}

static void explain_lack(struct perf_env *env, enum lack lack, struct strbuf *text)
{
	const char *first = NULL;
	struct int_node *vm;
	char more[32] = "";
	int others = 0;

	intlist__for_each_entry(vm, tallies) {
		if (!needs_advice(env, vm, lack))
			continue;
		if (first)
			others++;
		else
			first = perf_env__vm_name(env, vm->i);
	}
	if (!first)
		return;

	if (others)
		scnprintf(more, sizeof(more), " (and %d more)", others);
	advise(text, lacks[lack].remedy, "%s for VM %s%s: %s",
	       lacks[lack].what, first, more, lacks[lack].cause);
}

/* A trace is not decoded by every tool, so its samples may go uncounted. */
static bool has_trace(struct perf_session *session)
{
	return session->auxtrace || perf_header__has_feat(&session->header, HEADER_AUXTRACE);
}

static void explain(struct perf_session *session, struct strbuf *text)
{
	struct evlist *evlist = session->evlist;
	struct strbuf said = STRBUF_INIT;
	/* What the events were bound to miss is said as soon as they are open. */
	struct strbuf *news = events_explained ? &said : text;
	bool wanted = wants_guests(evlist);

	if (!nr_guest_samples) {
		if (wanted && !has_trace(session) && !explain_events(evlist, news))
			explain_absence(evlist, text);
	} else if (wanted || (perf_guest && nr_guest_samples > nr_samples / 2)) {
		explain_attrs(evlist, news);
		for (enum lack lack = 0; tallies && lack < LACK_MAX; lack++)
			explain_lack(perf_session__env(session), lack, text);
	}
	strbuf_release(&said);
}

static void warn(struct strbuf *text)
{
	if (text->len)
		ui__warning("%s", text->buf);
	strbuf_release(text);
}

/* Say what the open events will miss, before the user waits for them. */
void guest_advice__warn_events(struct perf_session *session)
{
	struct evlist *evlist = session->evlist;
	struct strbuf text = STRBUF_INIT;

	if (!wants_guests(evlist) || has_trace(session))
		return;

	if (!explain_events(evlist, &text))
		explain_attrs(evlist, &text);
	events_explained = true;
	warn(&text);
}

/* After the last sample. The next session is counted afresh. */
void guest_advice__warn(struct perf_session *session)
{
	struct strbuf text = STRBUF_INIT;

	if (!session_done() && !dump_trace && !unwanted)
		explain(session, &text);
	purge_tallies();
	warn(&text);
}

/* From now on guest_advice__summary() is asked again and again. */
void guest_advice__go_live(void)
{
	live = true;
}

/*
 * Warn about a guest while samples come in. A dialog would stop a live tool's
 * thread until it wins a key from the display, which soon paints over it.
 */
void guest_advice__note(const char *fmt, ...)
{
	char text[PATH_MAX + 1024];
	va_list args;

	va_start(args, fmt);
	vscnprintf(text, sizeof(text), fmt, args);
	va_end(args);

	if (!live) {
		ui__warning("%s", text);
		return;
	}

	pthread_mutex_lock(&tallies_lock);
	strlcpy(note, text, sizeof(note));
	pthread_mutex_unlock(&tallies_lock);
}

/* One line for a live tool: by turns, the first piece of advice and the latest note. */
bool guest_advice__summary(struct perf_session *session, char *buf, size_t size)
{
	struct strbuf text = STRBUF_INIT;
	static unsigned int turn;
	char *end;

	pthread_mutex_lock(&tallies_lock);
	explain(session, &text);
	strlcpy(buf, !text.len || (*note && turn++ % 2) ? note : text.buf, size);
	pthread_mutex_unlock(&tallies_lock);
	strbuf_release(&text);

	end = strchr(buf, '\n');
	if (end) {
		*end = ' ';
		end[strcspn(end, "\n")] = '\0';
	}
	return *buf;
}
