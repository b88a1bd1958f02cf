/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PARTITION_POINT_H
#define __PERF_PARTITION_POINT_H

#include <stddef.h>

/*
 * The first index below @nr for which @cond is false, or else @nr. @cond is an
 * expression in @index, and stays false once it is.
 */
#define partition_point(index, nr, cond) ({			\
	size_t __low = 0, __high = (nr);			\
								\
	while (__low < __high) {				\
		size_t index = __low + (__high - __low) / 2;	\
								\
		if (cond)					\
			__low = index + 1;			\
		else						\
			__high = index;				\
	}							\
	__low;							\
})

#endif /* __PERF_PARTITION_POINT_H */
