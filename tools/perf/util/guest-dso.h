/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_DSO_H
#define __PERF_GUEST_DSO_H

#include <stdbool.h>
#include <stddef.h>

struct dso;

bool dso__is_guest_user(const struct dso *dso);
void dso__clean_name(const struct dso *dso, char *name);
int dso__join_root(const struct dso *dso, char *buf, size_t size, const char *path);
bool dso__root_holds(const struct dso *dso, const char *filename);
int dso__path_in_root(const struct dso *dso, char *buf, size_t size);

#endif /* __PERF_GUEST_DSO_H */
