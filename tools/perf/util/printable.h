/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PRINTABLE_H
#define __PERF_PRINTABLE_H

#include <stddef.h>

size_t printable_char_len(const char *s);
char *make_printable(char *s);

#endif /* __PERF_PRINTABLE_H */
