// SPDX-License-Identifier: GPL-2.0
/* Keep text that others chose from acting on a terminal or a document. */
#include "printable.h"

#include <linux/types.h>

/*
 * The length of the UTF-8 character at @s, whatever the locale. Zero if it is
 * malformed, a control character, or one that XML forbids.
 */
size_t printable_char_len(const char *s)
{
	static const u32 lowest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	const u8 *p = (const u8 *)s;
	size_t len;
	u32 c;

	if (*p < 0xc0)
		return *p >= ' ' && *p <= '~';
	if (*p >= 0xf8)
		return 0;

	len = *p < 0xe0 ? 2 : *p < 0xf0 ? 3 : 4;
	c = *p & (0x7f >> len);
	for (size_t i = 1; i < len; i++) {
		if ((p[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (p[i] & 0x3f);
	}

	if (c < lowest[len] || c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff) ||
	    c == 0xfffe || c == 0xffff)
		return 0;
	return len;
}

/* Replace each byte of @s that is not part of a printable character by '?'. */
char *make_printable(char *s)
{
	for (char *p = s; *p; ) {
		size_t len = printable_char_len(p);

		if (len)
			p += len;
		else
			*p++ = '?';
	}
	return s;
}
