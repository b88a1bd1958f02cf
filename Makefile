# SPDX-License-Identifier: GPL-2.0
# rig/README.md describes the targets and their variables.

.PHONY: help tree save status run demo test test-full bench

help:
	@sed -n '/^## Commands/,/^## /{/^|/p}' rig/README.md

tree save status:
	@rig/series $@

run:
	@rig/run

demo:
	@SCRIPT=rig/host/demo rig/run

test:
	@rig/test

test-full:
	@rig/test --full

bench:
	@rig/bench/run $(ARCH)
