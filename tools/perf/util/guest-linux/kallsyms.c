// SPDX-License-Identifier: GPL-2.0
/*
 * Find the tables of scripts/kallsyms.c in a kernel's read-only data. Nothing
 * points to them, and their order, alignment and encoding have changed, also in
 * stable kernels. So go by how they fit together, never by a version:
 *
 *   [offsets base] count names markers [seqs] tokens index [offsets [base]]
 */
#include "kallsyms.h"

#include <linux/kernel.h>
#include <linux/unaligned.h>
#include <string.h>

#include "symtab.h"

#define NR_TOKENS	256
#define PER_MARKER	256
#define SYMBOLS_MAX	0x100000
/* What the names between two markers can take. */
#define GROUP_MIN	(PER_MARKER * 2)
#define GROUP_MAX	(PER_MARKER * (GUEST_SYMBOL_LEN + 2))
/* No kernel is larger. */
#define IMAGE_MAX	0x40000000ULL

/* The positions are offsets in @data, which the guest has at @addr. */
struct tables {
	const u8 *data;
	size_t size;
	u64 addr;
	unsigned int *tries;

	size_t count, names, markers, tokens, index;
	u32 nr;
	u8 token_len[NR_TOKENS];
};

enum encoding {
	SELF_RELATIVE,
	BASE_RELATIVE,
	/* x86 until 6.14: per-CPU symbols are absolute, and the others count downwards. */
	ABSOLUTE_PERCPU,
};

static bool fits(const struct tables *t, size_t at, size_t size)
{
	return at <= t->size && size <= t->size - at;
}

static u32 word(const struct tables *t, size_t at)
{
	return fits(t, at, 4) ? get_unaligned_le32(t->data + at) : 0;
}

static bool may_try(struct tables *t)
{
	if (!*t->tries)
		return false;

	--*t->tries;
	return true;
}

static size_t token(const struct tables *t, unsigned int nr)
{
	return t->tokens + get_unaligned_le16(t->data + t->index + 2 * nr);
}

static bool check_index(struct tables *t, size_t digits)
{
	size_t at;

	if (!fits(t, t->index, 2 * NR_TOKENS))
		return false;

	t->tokens = 0;
	if (token(t, '0') > digits)
		return false;

	t->tokens = digits - token(t, '0');
	at = t->tokens;
	for (unsigned int i = 0; i < NR_TOKENS; i++) {
		if (at >= t->index || token(t, i) != at)
			return false;

		t->token_len[i] =
			strnlen((const char *)t->data + at, min_t(size_t, 255, t->index - at));
		at += t->token_len[i] + 1;
	}
	return true;
}

/* @digits is where the tokens '0' to '9' are, each of which stands for itself. */
static bool find_tokens(struct tables *t, size_t digits)
{
	size_t at = digits;

	for (unsigned int i = '0'; i < NR_TOKENS && at < t->size; i++)
		at += strnlen((const char *)t->data + at, min_t(size_t, 255, t->size - at)) + 1;

	for (size_t align = 4; align <= 8; align += 4) {
		t->index = round_up(at, align);
		if (check_index(t, digits))
			return true;
	}
	return false;
}

/* Step over the length of the name at @at, which ends before the markers. */
static size_t name_len(const struct tables *t, size_t *at)
{
	size_t len;

	if (*at + 2 > t->markers)
		return 0;

	len = t->data[(*at)++];
	if (len & 0x80)
		len = (len & 0x7f) | t->data[(*at)++] << 7;
	return *at + len <= t->markers ? len : 0;
}

static bool check_names(const struct tables *t)
{
	size_t at = t->names;

	for (u32 i = 0; i < t->nr; i++) {
		size_t len;

		if (!(i % PER_MARKER) && word(t, t->markers + i / PER_MARKER * 4) != at - t->names)
			return false;

		len = name_len(t, &at);
		if (!len)
			return false;
		at += len;
	}
	return t->markers - at < 8;
}

static u32 count_markers(const struct tables *t)
{
	u32 nr = 1;

	for (size_t at = t->markers; at + 8 <= t->tokens && nr <= SYMBOLS_MAX / PER_MARKER;
	     at += 4) {
		u32 step = word(t, at + 4) - word(t, at);

		if (step < GROUP_MIN || step > GROUP_MAX)
			break;
		nr++;
	}
	return nr;
}

/* The word that follows the markers may have passed for one. */
static bool find_names(struct tables *t, u32 nr_markers)
{
	size_t known = word(t, t->markers + (nr_markers - 2) * 4);

	for (size_t back = round_up(known, 4); back <= known + 2 * GROUP_MAX; back += 4) {
		if (back + 4 > t->markers)
			break;

		t->names = t->markers - back;
		t->count = t->names - (word(t, t->names - 4) || t->names < 8 ? 4 : 8);
		t->nr = word(t, t->count);
		if (t->nr <= (nr_markers - 2) * PER_MARKER || t->nr > nr_markers * PER_MARKER)
			continue;

		if (check_names(t))
			return true;
		if (!may_try(t))
			break;
	}
	return false;
}

static bool find_markers(struct tables *t)
{
	/* Three bytes a symbol may lie in between. */
	size_t reach = SYMBOLS_MAX * 3 + SYMBOLS_MAX / PER_MARKER * 4 + 16;

	for (size_t back = 8; back <= min(reach, t->tokens); back += 4) {
		u32 nr;

		t->markers = t->tokens - back;
		if (word(t, t->markers))
			continue;

		nr = count_markers(t);
		if (nr < 3)
			continue;
		if (!may_try(t))
			break;
		if (find_names(t, nr))
			return true;
	}
	return false;
}

/* The addresses come later. A name's first character is the symbol's type. */
static bool expand_names(const struct tables *t, struct guest_symtab *symtab)
{
	size_t at = t->names;

	if (!guest_symtab__reserve(symtab, t->nr))
		return false;

	for (u32 i = 0; i < t->nr; i++) {
		char name[GUEST_SYMBOL_LEN];
		size_t len = 0;

		for (size_t left = name_len(t, &at); left; left--) {
			u8 nr = t->data[at++];

			if (!t->token_len[nr] || len + t->token_len[nr] > sizeof(name))
				return false;
			memcpy(name + len, t->data + token(t, nr), t->token_len[nr]);
			len += t->token_len[nr];
		}

		if (!len || !guest_symtab__add(symtab, 0, name[0], name + 1, len - 1))
			return false;
	}
	return true;
}

/* Right addresses ascend, and put the tables themselves after the kernel's code. */
static bool place(const struct tables *t, struct guest_symtab *symtab, size_t offsets,
		  enum encoding encoding, u64 base)
{
	u64 here = t->addr + t->count;
	struct guest_range text;

	for (u32 i = 0; i < t->nr; i++) {
		size_t at = offsets + 4 * (size_t)i;
		s64 offset = (s32)word(t, at);
		u64 addr;

		if (encoding == SELF_RELATIVE)
			addr = t->addr + at + offset;
		else if (encoding == BASE_RELATIVE)
			addr = base + (u32)offset;
		else
			addr = offset < 0 ? base - 1 - offset : (u64)offset;

		if (i && addr < symtab->syms[i - 1].addr)
			return false;
		symtab->syms[i].addr = addr;
	}

	text = guest_symtab__between(symtab, "_stext", "_etext");
	return text.start < text.end && text.end <= here && here - text.start < IMAGE_MAX;
}

static bool place_with_base(const struct tables *t, struct guest_symtab *symtab, size_t offsets)
{
	size_t size = round_up(4 * (size_t)t->nr, 8);
	s32 last = word(t, offsets + 4 * ((size_t)t->nr - 1));

	return fits(t, offsets, size + 8) &&
	       place(t, symtab, offsets, last < 0 ? ABSOLUTE_PERCPU : BASE_RELATIVE,
		     get_unaligned_le64(t->data + offsets + size));
}

static bool find_addresses(const struct tables *t, struct guest_symtab *symtab)
{
	size_t after = t->index + 2 * NR_TOKENS, size = round_up(4 * (size_t)t->nr, 8) + 8;

	return place_with_base(t, symtab, after) ||
	       (t->count >= size && place_with_base(t, symtab, t->count - size)) ||
	       (fits(t, after, 4 * (size_t)t->nr) && place(t, symtab, after, SELF_RELATIVE, 0));
}

/*
 * Fill the empty @symtab from the @size bytes that a guest has at the aligned
 * @addr. Returns the address of the compressed names, or zero if there are none.
 * Uses up @tries, and all of them once names are expanded, which is costly.
 */
u64 guest_kallsyms__parse(struct guest_symtab *symtab, const u8 *data, size_t size, u64 addr,
			  unsigned int *tries)
{
	static const char digits[] = "0\0001\0002\0003\0004\0005\0006\0007\0008\0009";
	struct tables t = { .data = data, .size = size, .addr = addr, .tries = tries };
	const u8 *found = data;

	while ((found = memmem(found, data + size - found, digits, sizeof(digits))) &&
	       may_try(&t)) {
		if (find_tokens(&t, found++ - data) && find_markers(&t)) {
			*tries = 0;
			if (expand_names(&t, symtab) && find_addresses(&t, symtab))
				return addr + t.names;

			guest_symtab__exit(symtab);
			break;
		}
	}
	return 0;
}
