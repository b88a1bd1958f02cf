// SPDX-License-Identifier: GPL-2.0-only
#include "stack_guest.h"

#define LINEAR_SIZE	(STACK_RAM_SIZE / 4)

static unsigned int index_bits(struct stack_guest *g)
{
	return g->cfg.mode->page_shift - __builtin_ctz(stack_guest_pte_size(g));
}

static unsigned int level_shift(struct stack_guest *g, unsigned int level)
{
	return g->cfg.mode->page_shift + level * index_bits(g);
}

static gpa_t *node_gpa(struct stack_guest *g, gva_t gva, unsigned int shift)
{
	struct stack_node *node;

	for (node = g->nodes; node < g->nodes + g->nr_nodes; node++) {
		if (node->shift == shift && node->index == gva >> shift)
			return &node->gpa;
	}

	TEST_ASSERT(g->nr_nodes < ARRAY_SIZE(g->nodes), "Too many pages");
	g->nr_nodes++;
	*node = (struct stack_node) { gva >> shift, shift, INVALID_GPA };
	return &node->gpa;
}

gpa_t stack_guest_alloc(struct stack_guest *g, size_t size)
{
	gpa_t gpa = vm_phy_pages_alloc(g->vm, 2 * size / g->vm->page_size,
				       g->cfg.mode->ram + LINEAR_SIZE, 0);

	return align_up(gpa + 1, size);
}

static void write_entry(struct stack_guest *g, gpa_t entry, u64 pte)
{
	if (stack_guest_pte_size(g) == 4)
		*(u32 *)addr_gpa2hva(g->vm, entry) = pte;
	else
		*(u64 *)addr_gpa2hva(g->vm, entry) = pte;
}

gpa_t stack_guest_entry(struct stack_guest *g, gva_t gva, unsigned int level)
{
	u64 index = (gva & GENMASK_ULL(g->cfg.mode->va_bits - 1, 0)) >> level_shift(g, level);
	gpa_t *table = &g->root;

	if (level + 1 < g->levels)
		table = node_gpa(g, gva, level_shift(g, level + 1));

	if (*table == INVALID_GPA) {
		*table = stack_guest_alloc(g, BIT(g->cfg.mode->page_shift));
		write_entry(g, stack_guest_entry(g, gva, level + 1),
			    stack_arch_pte(g, *table, level + 1, STACK_PTE_TABLE));
	}
	return *table + index % BIT(index_bits(g)) * stack_guest_pte_size(g);
}

void stack_guest_map(struct stack_guest *g, gva_t gva, gpa_t gpa, unsigned int flags)
{
	const struct stack_mode *mode = g->cfg.mode;
	unsigned int level = (mode->map_shift - mode->page_shift) / index_bits(g);
	u64 offset;

	gva = align_down(gva, BIT(mode->map_shift));
	gpa = align_down(gpa, BIT(mode->map_shift));
	*node_gpa(g, gva, mode->map_shift) = gpa;

	/* A size between two levels takes a run of entries. */
	for (offset = 0; offset < BIT(mode->map_shift); offset += BIT(level_shift(g, level)))
		write_entry(g, stack_guest_entry(g, gva + offset, level),
			    stack_arch_pte(g, gpa + offset, level, flags));
}

void stack_guest_populate(struct stack_guest *g, gva_t gva, size_t size)
{
	const struct stack_mode *mode = g->cfg.mode;
	u64 step = BIT(mode->map_shift);
	gva_t page;

	if (!mode->va_bits)
		return;

	/* Go down while the allocator goes up. */
	for (page = align_down(gva + size - 1, step); page + step > gva; page -= step) {
		if (*node_gpa(g, page, mode->map_shift) != INVALID_GPA)
			continue;
		stack_guest_map(g, page,
				step < LINEAR_SIZE ? stack_guest_alloc(g, step) : mode->ram,
				g->cfg.user ? STACK_PTE_USER : 0);
	}
}

gpa_t stack_guest_gpa(struct stack_guest *g, gva_t gva)
{
	const struct stack_mode *mode = g->cfg.mode;
	gpa_t gpa;

	if (!mode->va_bits)
		return gva;

	gpa = *node_gpa(g, gva, mode->map_shift);
	TEST_ASSERT(gpa != INVALID_GPA, "%#lx is not mapped", gva);
	return gpa + gva % BIT(mode->map_shift);
}

/* An address in the usual half that indexes no upper table with 0. */
static gva_t pick_base(const struct stack_config *cfg)
{
	u64 half;

	if (!cfg->mode->va_bits)
		return cfg->mode->ram;
	if (cfg->mode->flags & STACK_MODE_32BIT)
		return cfg->user ? 0x40000000 : 0xc0000000;

	half = BIT_ULL(cfg->mode->va_bits - 1);
#ifdef __aarch64__
	/* Each half has its own root, and all the bits. */
	half *= 2;
#endif
	if (cfg->user)
		return align_down(half / 7 * 5, SZ_1G);
	return align_down(-(half / 7 * 5), SZ_1G);
}

/* The stack crosses this address, where pages of up to 4M end. */
static gva_t boundary(struct stack_guest *g)
{
	return g->base + (g->cfg.mode->flags & STACK_MODE_FIRST_MB ? SZ_512K : SZ_4M);
}

gva_t stack_guest_record(struct stack_guest *g, unsigned int frame)
{
	/* The last record with a caller is split, if the ABI's alignment lets it be. */
	gva_t last = boundary(g) - (STACK_FP_BIAS ?: g->word_size);

	return last + ((s64)frame + 1 - g->cfg.depth) * g->cfg.frame_size;
}

gva_t stack_guest_caller(struct stack_guest *g, unsigned int frame)
{
	return g->code + (g->cfg.depth - frame) * g->function_size;
}

bool stack_guest_chain_is(struct stack_guest *g, const struct perf_sample *sample,
			  unsigned int nr)
{
	u64 marker = g->cfg.user ? PERF_CONTEXT_GUEST_USER : PERF_CONTEXT_GUEST_KERNEL;
	unsigned int i;

	if (sample->nr_ips != nr + 2 || sample->ips[0] != marker || sample->ips[1] != sample->ip)
		return false;

	for (i = 0; i < nr; i++) {
		if (sample->ips[i + 2] != stack_guest_caller(g, i))
			return false;
	}
	return true;
}

static gva_t emit(struct stack_guest *g, gva_t gva, const struct stack_code *code)
{
	const u8 *byte;

	stack_guest_populate(g, gva, code->end - code->start);
	for (byte = code->start; byte < code->end; byte++)
		*(u8 *)stack_guest_hva(g, gva++) = *byte;
	return gva;
}

void stack_guest_jump(struct stack_guest *g, const struct stack_code *loop)
{
	/* A page that never ran needs no cache maintenance. */
	g->loop = align_up(g->loop_end, SZ_64K);
	g->loop_end = emit(g, g->loop, loop);
	stack_arch_set_pc(g, g->loop);
}

static void emit_functions(struct stack_guest *g)
{
	struct stack_arch_code code = stack_arch_code(g->cfg.mode);
	unsigned int i;
	gva_t gva;

	g->code = boundary(g) + (boundary(g) - g->base) / 2;
	g->function_size = code.function->end - code.function->start;

	for (i = 0, gva = g->code; i < g->cfg.depth; i++)
		gva = emit(g, gva, code.function);
	g->loop = emit(g, gva, code.innermost);
	g->loop_end = emit(g, g->loop, code.spin);
}

static void run_to_loop(struct stack_guest *g)
{
	int i;

	stack_arch_set_pc(g, g->code);
	for (i = 0; !stack_guest_in_loop(g, stack_arch_get_pc(g)); i++) {
		TEST_ASSERT(i < 100, "The guest is at %#lx, not in its loop at %#lx",
			    stack_arch_get_pc(g), g->loop);
		vcpu_run_for(g->vcpu, 1000 * (i + 1));
	}
}

struct stack_guest *stack_guest_create(const struct stack_config *cfg)
{
	const struct stack_mode *mode = cfg->mode ?: stack_modes;
	struct kvm_vm *vm = cfg->vm ?: stack_arch_vm_create(mode);
	struct stack_guest *g;
	struct kvm_vcpu *vcpu;
	unsigned int id = 0;

	if (!vm)
		return NULL;
	if (!cfg->vm)
		vm_userspace_mem_region_add(vm, VM_MEM_SRC_ANONYMOUS, mode->ram, 0,
					    STACK_RAM_SIZE / vm->page_size, 0);

	g = calloc(1, sizeof(*g));
	TEST_ASSERT(g, "Insufficient memory");
	g->cfg = *cfg;
	g->cfg.mode = mode;
	g->cfg.frame_size = cfg->frame_size ?: SZ_1K + 16;
	g->vm = vm;
	g->word_size = mode->flags & STACK_MODE_32BIT ? 4 : 8;
	g->base = pick_base(&g->cfg);

	if (mode->va_bits) {
		g->levels = DIV_ROUND_UP(mode->va_bits - mode->page_shift, index_bits(g));
		g->root = stack_guest_alloc(g, BIT(mode->page_shift));
	}

	emit_functions(g);
	stack_guest_populate(g, stack_guest_record(g, 0) - g->cfg.frame_size,
			     (cfg->depth + 2) * g->cfg.frame_size);
	/* The guest never writes its locals, so the host would lack their page. */
	*(u8 *)stack_guest_hva(g, stack_guest_record(g, 0) - g->cfg.frame_size + 16) = 0;

	list_for_each_entry(vcpu, &vm->vcpus, list)
		id++;
	g->vcpu = __vm_vcpu_add(vm, id);
	if (!stack_arch_vcpu_setup(g, stack_guest_record(g, cfg->depth),
				   g->cfg.frame_size - 2 * g->word_size)) {
		stack_guest_free(g);
		return NULL;
	}
	vcpu_mp_state_set(g->vcpu, &(struct kvm_mp_state) { KVM_MP_STATE_RUNNABLE });

	run_to_loop(g);
	return g;
}

void stack_guest_free(struct stack_guest *g)
{
	if (!g->cfg.vm)
		kvm_vm_free(g->vm);
	free(g);
}
