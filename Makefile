# SPDX-License-Identifier: GPL-2.0
# rig/README.md describes the targets and their variables.

.PHONY: help demo test test-full run tree save status series deb compare bench

help:
	@sed -n '/^## Commands/,/^## V/s/^| `\(.*\)` | \(.*\) |$$/\1\n\t\2/p' rig/README.md

demo:
	@SCRIPT=rig/host/demo rig/run

test:
	@rig/test

test-full:
	@rig/test --full

run:
	@rig/run

tree save status:
	@rig/series $@

series:
	@rig/mail out/series

deb:
	@rig/deb out/deb

compare:
	@rig/compare

bench:
	@rig/bench/run $(ARCH)
