// SPDX-License-Identifier: GPL-2.0-only
/*
 * Profile a guest that does all it can to mislead the unwinder, under a VMM
 * that keeps changing its memory.
 *
 * Each of two vCPUs points its frame and stack pointers into an arena of random
 * frames and page tables, while it rewrites the arena of the other.  Neither
 * reads its arena, so only the unwinder is misled.  Whatever is next to the
 * guest's RAM but not part of it is full of canaries, and none may be sampled.
 */
#include <stdatomic.h>

#include "perf_test.h"

/* The low halves of words that must not, and that should, be found. */
#define CANARY		0xca11ab1e
#define IN_SLOT		0x5107b17e

#define ARENA_PAGES	12
/* Places for a record at each end of a page. */
#define SPOTS		4
#define NR_STEPS	2048
#define MAX_STACK	PERF_MAX_STACK_DEPTH
#define MAX_EVENTS	32

#define NR_SLOTS	6
#define SLOT_SIZE	SZ_64K

/* From a guest's base. */
#define SCRIPT_OFFSET	SZ_64M
#define WINDOW_OFFSET	SZ_128M
#define ARENA_OFFSET	SZ_512M

/* Store a word, then take on a new frame pointer and stack pointer. */
struct step {
	u64 address, value, fp;
};

/* Take the steps between the first and the second argument, over and over. */
#if defined(__x86_64__)
#define REPLAY(bits, r)								\
	".code" #bits "\n"							\
	"1: mov %" #r "di, %" #r "cx\n"						\
	"2: mov (%" #r "cx), %" #r "dx\n"						\
	"mov 8(%" #r "cx), %" #r "ax\n"						\
	"mov %" #r "ax, (%" #r "dx)\n"						\
	"mov 16(%" #r "cx), %" #r "bp\n"						\
	"mov %" #r "bp, %" #r "sp\n"						\
	"add $24, %" #r "cx\n"							\
	"cmp %" #r "si, %" #r "cx\n"						\
	"jb 2b\n"								\
	"jmp 1b\n"								\
	".code64"

STACK_CODE(replay, REPLAY(64, r));
STACK_CODE(replay32, REPLAY(32, e));
#elif defined(__aarch64__)
STACK_CODE(replay,
	   "1: mov x2, x0\n"
	   "2: ldp x3, x4, [x2], #24\n"
	   "str x4, [x3]\n"
	   "ldr x29, [x2, #-8]\n"
	   "mov sp, x29\n"
	   "cmp x2, x1\n"
	   "b.lo 2b\n"
	   "b 1b");
#else
STACK_CODE(replay,
	   "1: mv a2, a0\n"
	   "2: ld a3, 0(a2)\n"
	   "ld a4, 8(a2)\n"
	   "sd a4, 0(a3)\n"
	   "ld s0, 16(a2)\n"
	   "addi sp, s0, -16\n"
	   "addi a2, a2, 24\n"
	   "bltu a2, a1, 2b\n"
	   "j 1b");
#endif

static struct {
	atomic_ulong samples;
	atomic_ulong ends[PERF_GUEST_END_MAX];
	atomic_ulong in_slot;
	atomic_ulong stack_copies;
} tally;

struct actor {
	struct stack_guest *g;
	pthread_t thread;
	u64 page_size;
	gva_t arena;
	/* The RAM of the arena's pages.  The first has a chain that is too deep. */
	gpa_t pages[ARENA_PAGES];
	struct step *script;
	unsigned int nr_steps;
};

enum churn {
	CHURN_RESTORE,
	CHURN_MOVE,
	CHURN_DELETE,
	CHURN_DISCARD,
	CHURN_UNMAP,
	CHURN_DEVICE,
	CHURN_ARENA,
	CHURN_VM,
	NR_CHURNS,
};

static struct actor actors[2];
static struct slot {
	void *hva;
	bool live, moved;
} slots[NR_SLOTS];

static struct kvm_random_state rng;
static unsigned int nr_events = 4;
static unsigned int period_us = 1000;
static size_t host_page_size;
static u64 nr_churns;
static bool stop;

static u32 pick(u32 nr)
{
	return kvm_random_u32(&rng) % nr;
}

static u64 random_word(void)
{
	/* The generator gives 31 bits.  No half of this word is a canary. */
	return (kvm_random_u64(&rng) ^ kvm_random_u64(&rng) << 1) & ~(2ULL << 32 | 2);
}

static u64 tagged(struct actor *actor, u32 low)
{
	return (actor->g->base & ~(u64)UINT32_MAX) | low;
}

static gpa_t slot_gpa(unsigned int slot)
{
	return SZ_256M + slot * 4 * SLOT_SIZE;
}

/* Spots are numbered upwards through the arena, from its second page on. */
#define NR_SPOTS	((ARENA_PAGES - 1) * 2 * SPOTS)

static gva_t spot_gva(struct actor *actor, unsigned int spot)
{
	gva_t edge = actor->arena + (1 + (spot + SPOTS) / (2 * SPOTS)) * actor->page_size;

	return edge + ((int)((spot + SPOTS) % (2 * SPOTS)) - SPOTS) * 2 * (int)actor->g->word_size;
}

/* The arena again, but through an upper entry that is rewritten as well. */
static gva_t wild_gva(struct actor *actor, gva_t gva)
{
	return gva + actor->page_size / stack_guest_pte_size(actor->g) * actor->page_size;
}

static u64 random_fp(struct actor *actor, unsigned int spot)
{
	gva_t here = spot_gva(actor, spot), any = spot_gva(actor, pick(NR_SPOTS));

	switch (pick(24)) {
	case 0:
		return 0;
	case 1:
		return random_word();
	case 2:
		return any + 1 + pick(3);
	case 3:
		return any + actor->g->word_size + STACK_FP_BIAS;
	case 4:
		return here + STACK_FP_BIAS;
	case 5:
		return actor->arena + STACK_FP_BIAS;
	case 6 ... 8:
		return wild_gva(actor, any) + STACK_FP_BIAS;
	case 9 ... 12:
		return any + STACK_FP_BIAS;
	default:
		return spot_gva(actor, (spot + 1 + pick(SPOTS)) % NR_SPOTS) + STACK_FP_BIAS;
	}
}

static u64 random_return(struct actor *actor)
{
	static const u64 markers[] = { PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER, PERF_CONTEXT_MAX };

	switch (pick(24)) {
	case 0:
		return 0;
	case 1:
		return random_word();
	case 2 ... 3:
		return markers[pick(ARRAY_SIZE(markers))];
	case 4:
		return spot_gva(actor, pick(NR_SPOTS));
	default:
		return actor->g->code + 4 * pick(1024);
	}
}

static gpa_t table_of(struct actor *actor, unsigned int level)
{
	return align_down(stack_guest_entry(actor->g, actor->arena, level), actor->page_size);
}

static gpa_t random_gpa(struct actor *actor)
{
	gpa_t edge;

	switch (pick(8)) {
	case 0:
		return table_of(actor, pick(actor->g->levels));
	case 1:
		return actor->pages[pick(ARENA_PAGES)];
	case 2:
		return pick(2) ? 0 : STACK_RAM_SIZE - pick(2) * actor->page_size;
	default:
		/* Just inside or outside a memslot, where it is or where it moves to. */
		edge = slot_gpa(pick(NR_SLOTS)) + pick(3) * SLOT_SIZE;
		return edge - pick(2) * actor->page_size;
	}
}

static u64 random_pte(struct actor *actor, unsigned int level, gpa_t proper)
{
	unsigned int leaf = actor->g->cfg.user ? STACK_PTE_USER : 0;
	unsigned int flags = level ? STACK_PTE_TABLE : leaf;
	u64 span = wild_gva(actor, 0);

	switch (pick(16)) {
	case 0:
		return 0;
	case 1:
		return random_word();
	case 2:
		return stack_arch_pte(actor->g, proper, level, flags) ^ BIT_ULL(pick(64));
	case 3:
		/* A block in place of a table, or a table in place of a page. */
		if (level)
			return stack_arch_pte(actor->g, random_gpa(actor) & -span, 1, leaf);
		return stack_arch_pte(actor->g, table_of(actor, 0), 0, STACK_PTE_TABLE);
	case 4 ... 8:
		return stack_arch_pte(actor->g, random_gpa(actor), level, flags);
	default:
		return stack_arch_pte(actor->g, proper, level, flags);
	}
}

static void store_word(struct actor *actor, void *hva, u64 value)
{
	if (actor->g->word_size == 4)
		WRITE_ONCE(*(u32 *)hva, value);
	else
		WRITE_ONCE(*(u64 *)hva, value);
}

/* Have @writer store @size bytes at @gpa, which it maps in a window. */
static void add_store(struct actor *writer, gpa_t gpa, u64 value, unsigned int size)
{
	struct stack_guest *g = writer->g;
	gva_t gva = g->base + WINDOW_OFFSET + gpa;
	unsigned int i;

	stack_guest_map(g, gva, gpa, g->cfg.user ? STACK_PTE_USER : 0);
	for (i = 0; i < size; i += g->word_size)
		writer->script[writer->nr_steps++] = (struct step) {
			gva + i, value >> (i * 8), random_fp(writer, pick(NR_SPOTS)),
		};
}

static void add_record(struct actor *writer, struct actor *victim, unsigned int spot)
{
	gpa_t gpa = stack_guest_gpa(victim->g, spot_gva(victim, spot));
	unsigned int word = victim->g->word_size;

	add_store(writer, gpa, random_fp(victim, spot), word);
	add_store(writer, gpa + word, random_return(victim), word);
}

static void add_pte(struct actor *writer, struct actor *victim, gva_t gva, unsigned int level,
		    gpa_t proper)
{
	add_store(writer, stack_guest_entry(victim->g, gva, level),
		  random_pte(victim, level, proper), stack_guest_pte_size(victim->g));
}

static void write_script(struct actor *writer, struct actor *victim)
{
	struct stack_guest *g = writer->g;
	gva_t script = g->base + SCRIPT_OFFSET;
	gpa_t gpa = stack_guest_alloc(g, SZ_64K);
	unsigned int i;

	kvm_static_assert(NR_STEPS * sizeof(struct step) <= SZ_64K);
	for (i = 0; i < SZ_64K; i += writer->page_size)
		stack_guest_map(g, script + i, gpa + i, g->cfg.user ? STACK_PTE_USER : 0);
	writer->script = addr_gpa2hva(g->vm, gpa);

	for (i = 0; i < NR_SPOTS; i++)
		add_record(writer, victim, i);

	while (writer->nr_steps + 2 <= NR_STEPS) {
		unsigned int page = 1 + pick(ARENA_PAGES - 1);

		switch (pick(8)) {
		case 0:
			add_pte(writer, victim, wild_gva(victim, victim->arena), 1,
				table_of(victim, 0));
			break;
		case 1 ... 2:
			add_pte(writer, victim, victim->arena + page * victim->page_size, 0,
				victim->pages[page]);
			break;
		default:
			add_record(writer, victim, pick(NR_SPOTS));
		}
	}

#ifdef __x86_64__
	stack_guest_jump(g, g->word_size == 4 ? &replay32 : &replay);
#else
	stack_guest_jump(g, &replay);
#endif
	vcpu_args_set(g->vcpu, 2, script, script + writer->nr_steps * sizeof(struct step));
}

static void build_arena(struct actor *actor, struct stack_guest *g)
{
	unsigned int i, word = g->word_size;

	*actor = (struct actor) {
		.g = g,
		.page_size = BIT(g->cfg.mode->page_shift),
		.arena = g->base + ARENA_OFFSET,
	};

	stack_guest_populate(g, actor->arena, ARENA_PAGES * actor->page_size);
	for (i = 0; i < ARENA_PAGES; i++)
		actor->pages[i] = stack_guest_gpa(g, actor->arena + i * actor->page_size);

	for (i = 0; i <= MAX_STACK; i++) {
		void *record = addr_gpa2hva(g->vm, actor->pages[0]) + i * 2 * word;

		store_word(actor, record, actor->arena + (i + 1) * 2 * word + STACK_FP_BIAS);
		store_word(actor, record + word, g->code);
	}
}

/* Records take turns to look plausible to one vCPU and to the other. */
static void fill(void *hva, size_t size, u32 low)
{
	unsigned int word = actors[0].g->word_size;
	size_t i;

	for (i = 0; i < size; i += word) {
		struct actor *actor = &actors[i / word / 2 % 2];

		store_word(actor, hva + i, tagged(actor, low));
	}
}

/* Replace pages at a stroke, so that no other mapping can get into the gap. */
static void remap(void *hva, size_t size, int prot)
{
	TEST_ASSERT_EQ(mmap(hva, size, prot, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), hva);
}

/* Spots are at the ends of pages, so those are all that a slot needs filled. */
static void fill_slot(void *hva, u32 low)
{
	remap(hva, SLOT_SIZE, PROT_READ | PROT_WRITE);
	for (size_t i = 0; i < SLOT_SIZE; i += actors[0].page_size) {
		fill(hva + i, 128, low);
		fill(hva + i + actors[0].page_size - 128, 128, low);
	}
}

static void plant_device(void *hva)
{
	void *page = kvm_mmap(host_page_size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1);

	fill(page, host_page_size, CANARY);
	perf_test_make_device(page);
	TEST_ASSERT_EQ(mremap(page, host_page_size, host_page_size,
			      MREMAP_MAYMOVE | MREMAP_FIXED, hva), hva);
}

static void set_slot(struct slot *slot, bool live)
{
	unsigned int i = slot - slots;

	slot->live = live;
	vm_set_user_memory_region(actors[0].g->vm, 1 + i, 0, slot_gpa(i) + slot->moved * SLOT_SIZE,
				  live ? SLOT_SIZE : 0, slot->hva);
}

static void churn(struct slot *slot, enum churn what)
{
	struct actor *actor = &actors[pick(2)];

	if (!slot->live) {
		fill_slot(slot->hva, IN_SLOT);
		set_slot(slot, true);
	}

	switch (what) {
	case CHURN_RESTORE:
		fill_slot(slot->hva, IN_SLOT);
		break;
	case CHURN_MOVE:
		/* RISC-V wants a memslot to be writable when it is set. */
		TEST_ASSERT_EQ(mprotect(slot->hva, SLOT_SIZE, PROT_READ | PROT_WRITE), 0);
		slot->moved = !slot->moved;
		set_slot(slot, true);
		break;
	case CHURN_DELETE:
		/* Once this returns, no walk may still be using the memslot. */
		set_slot(slot, false);
		fill_slot(slot->hva, CANARY);
		break;
	case CHURN_DISCARD:
		/* This fails, as it should, if there is a device. */
		madvise(slot->hva, SLOT_SIZE, MADV_DONTNEED);
		break;
	case CHURN_UNMAP:
		remap(slot->hva, SLOT_SIZE, PROT_NONE);
		break;
	case CHURN_DEVICE:
		plant_device(slot->hva);
		plant_device(slot->hva + SLOT_SIZE - host_page_size);
		break;
	case CHURN_ARENA:
		/* The other vCPU will write the page again. */
		if (actor->page_size >= host_page_size)
			kvm_madvise(addr_gpa2hva(actor->g->vm,
						 actor->pages[1 + pick(ARENA_PAGES - 1)]),
				    actor->page_size, pick(2) ? MADV_DONTNEED : MADV_PAGEOUT);
		break;
	default:
		stack_guest_free(stack_guest_create(&(struct stack_config) {}));
	}
	nr_churns++;
}

/* Lay out the memslots with a page of canaries on either side of each. */
static void plant_canaries(void *area)
{
	struct kvm_vm *vm = actors[0].g->vm;
	void *ram = addr_gpa2hva(vm, 0);
	unsigned int i;

	vm_set_user_memory_region(vm, 0, 0, 0, 0, ram);
	vm_set_user_memory_region(vm, 0, 0, host_page_size, STACK_RAM_SIZE - 2 * host_page_size,
				  ram + host_page_size);
	fill(ram, host_page_size, CANARY);
	fill(ram + STACK_RAM_SIZE - host_page_size, host_page_size, CANARY);

	for (i = 0; i <= NR_SLOTS; i++, area += SLOT_SIZE + host_page_size) {
		fill(area, host_page_size, CANARY);
		if (i == NR_SLOTS)
			break;
		slots[i] = (struct slot) { area + host_page_size };
		churn(&slots[i], i);
	}
}

static void check_words(const void *words, size_t size, const struct perf_sample *sample)
{
	const u32 *half;

	for (half = words; (const void *)half < words + size; half++) {
		if (*half == CANARY) {
			perf_test_print_sample(sample);
			TEST_FAIL("A canary in the %s", words == sample->ips ? "chain" : "stack");
		}
	}
}

static void check_sample(struct actor *actor, const struct perf_sample *sample)
{
	u8 end = sample->info.chain_end;
	bool sane;
	u64 i;

	sane = sample->nr_ips >= 2 && sample->nr_ips <= 1 + MAX_STACK &&
	       sample->ips[0] == (actor->g->cfg.user ? PERF_CONTEXT_GUEST_USER :
						       PERF_CONTEXT_GUEST_KERNEL) &&
	       sample->ips[1] == sample->ip && stack_guest_in_loop(actor->g, sample->ip) &&
	       end > PERF_GUEST_END_NONE && end < PERF_GUEST_END_UNSUPPORTED &&
	       (end != PERF_GUEST_END_DEPTH || sample->nr_ips == 1 + MAX_STACK);
	for (i = 1; i < sample->nr_ips; i++)
		sane &= sample->ips[i] && sample->ips[i] < PERF_CONTEXT_MAX;
	if (!sane) {
		perf_test_print_sample(sample);
		TEST_FAIL("A malformed sample, in mode %s", actor->g->cfg.mode->name);
	}

	check_words(sample->ips, sample->nr_ips * sizeof(u64), sample);
	check_words(sample->stack, sample->stack_size, sample);

	tally.ends[end]++;
	tally.in_slot += (u32)sample->ips[sample->nr_ips - 1] == IN_SLOT;
	tally.stack_copies += !!sample->stack_size;
	tally.samples++;
}

static void *run_actor(void *arg)
{
	struct perf_event_attr attr = perf_test_attr();
	struct perf_sampler *samplers[MAX_EVENTS] = {};
	struct actor *actor = arg;
	struct perf_sample sample;
	unsigned int i;

	attr.sample_type |= PERF_SAMPLE_GUEST_STACK;
	attr.sample_stack_guest = 128;
	attr.sample_max_stack = MAX_STACK;
	attr.sample_period = period_us * 1000UL;
	attr.exclude_host = 1;

	/* The events of a group fire together, for several walks to each exit. */
	for (i = 0; i < nr_events; i++) {
		attr.disabled = !i;
		samplers[i] = __perf_sampler_open(&attr, 0, -1, i ? samplers[0]->fd : -1, SZ_64K);
		TEST_ASSERT(samplers[i], __KVM_SYSCALL_ERROR("perf_event_open()", -1));
	}
	samplers[0]->slice_us = 100 * period_us;

	while (!READ_ONCE(stop)) {
		perf_sampler_run(samplers[0], actor->g->vcpu);
		for (i = 0; i < nr_events; i++) {
			while (perf_sampler_read_sample(samplers[i], &sample)) {
				if (perf_sample_is_guest(&sample))
					check_sample(actor, &sample);
			}
		}
	}

	while (i--)
		perf_sampler_close(samplers[i]);
	return NULL;
}

/* Take turns through the page table formats that the host has. */
static struct stack_guest *create_in_next_mode(void)
{
	static const struct stack_mode *mode = stack_modes;
	struct stack_guest *g = NULL;

	while (!g) {
		if (mode->va_bits && !mode->ram && mode->map_shift == mode->page_shift &&
		    !(mode->flags & ~(STACK_MODE_32BIT | STACK_MODE_SHORT_PTE)))
			g = stack_guest_create(&(struct stack_config) { .mode = mode });
		mode = mode[1].name ? mode + 1 : stack_modes;
	}
	return g;
}

static void run_one_vm(u64 until)
{
	size_t area_size = NR_SLOTS * (SLOT_SIZE + host_page_size) + host_page_size;
	void *area = kvm_mmap(area_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct stack_guest *g = create_in_next_mode();
	unsigned int i, stalled = 0;
	u64 samples;

	build_arena(&actors[0], g);
	build_arena(&actors[1], stack_guest_create(&(struct stack_config) {
		.mode = g->cfg.mode, .user = true, .vm = g->vm,
	}));
	write_script(&actors[0], &actors[1]);
	write_script(&actors[1], &actors[0]);
	plant_canaries(area);

	WRITE_ONCE(stop, false);
	for (i = 0; i < 2; i++)
		kvm_pthread_create(&actors[i].thread, NULL, run_actor, &actors[i]);

	for (i = 0; (samples = tally.samples) < until || i < NR_CHURNS; i++) {
		churn(&slots[pick(NR_SLOTS)], i < NR_CHURNS ? i : pick(NR_CHURNS));
		usleep(20 * period_us);
		stalled = tally.samples == samples ? stalled + 1 : 0;
		TEST_ASSERT(stalled < 1000, "The guest yields no samples");
	}

	WRITE_ONCE(stop, true);
	for (i = 0; i < 2; i++)
		kvm_pthread_join(actors[i].thread, NULL);

	stack_guest_free(actors[1].g);
	stack_guest_free(g);
	kvm_munmap(area, area_size);
}

/* Finding no canary means little unless walks went everywhere, and often. */
static void report(const char *what, u64 count)
{
	ksft_test_result(count >= tally.samples / 1000 && count, "%s\n", what);
	ksft_print_msg("%lu samples, %.1f%%\n", count, 100.0 * count / tally.samples);
}

static void help(const char *name)
{
	printf("usage: %s [-e EVENT] [-m EVENTS] [-n SAMPLES] [-p USECS] [-s SEED]\n"
	       " -e: sample with cpu-clock (default), cycles or a PMU in sysfs\n"
	       " -m: events on each vCPU (default: %u)\n"
	       " -n: guest samples to take (default: 8000)\n"
	       " -p: sampling period, in thousands of the event's units (default: %u)\n"
	       " -s: seed of the frames, the page tables and the changes to memory\n",
	       name, nr_events, period_us);
}

int main(int argc, char *argv[])
{
	static const char * const ends[PERF_GUEST_END_UNSUPPORTED] = {
		[PERF_GUEST_END_ROOT] = "walks end at the root",
		[PERF_GUEST_END_DEPTH] = "walks end at the maximum depth",
		[PERF_GUEST_END_BAD_FRAME] = "walks end at a bad frame",
		[PERF_GUEST_END_LOOP] = "walks end in a loop",
		[PERF_GUEST_END_UNMAPPED] = "walks end at an unmapped address",
		[PERF_GUEST_END_NOT_RAM] = "walks end outside RAM",
		[PERF_GUEST_END_FAULT] = "walks end at an absent page",
		[PERF_GUEST_END_MARKER] = "walks end at a marker",
	};
	u64 nr_samples = 8000;
	unsigned int nr_vms, i;
	u32 seed = 1;
	int opt;

	while ((opt = getopt(argc, argv, "he:m:n:p:s:")) != -1) {
		switch (opt) {
		case 'e':
			perf_test_set_event(optarg);
			break;
		case 'm':
			nr_events = atoi_positive("Events", optarg);
			TEST_ASSERT(nr_events <= MAX_EVENTS, "At most %d events", MAX_EVENTS);
			break;
		case 'n':
			nr_samples = atoi_positive("Samples", optarg);
			break;
		case 'p':
			period_us = atoi_positive("Period", optarg);
			break;
		case 's':
			seed = atoi_positive("Seed", optarg);
			break;
		default:
			help(argv[0]);
			exit(opt == 'h' ? KSFT_PASS : KSFT_FAIL);
		}
	}

	TEST_REQUIRE(perf_test_host_sees_frames());
	TEST_REQUIRE(perf_test_max_stack() >= MAX_STACK);
	perf_set_sysctl("perf_cpu_time_max_percent", 0);
	host_page_size = getpagesize();
	ksft_print_header();
	ksft_set_plan(ARRAY_SIZE(ends) + 1);

	nr_vms = max(4UL, nr_samples / 20000);
	for (i = 0; i < nr_vms; i++) {
		/* A VM's contents do not depend on how long the last one ran. */
		rng = new_kvm_random_state(1 + ((u64)seed * 65537 + i) % (INT32_MAX - 1));
		run_one_vm(nr_samples * (i + 1) / nr_vms);
	}

	ksft_print_msg("Seed %u: no canary in %lu guest samples, %u VMs, %lu changes\n",
		       seed, tally.samples, nr_vms, nr_churns);
	for (i = PERF_GUEST_END_ROOT; i < ARRAY_SIZE(ends); i++)
		report(ends[i], tally.ends[i]);
	report("walks reach the memslots that change", tally.in_slot);
	report("stacks are copied", tally.stack_copies);
	ksft_finished();
}
