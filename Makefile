# SPDX-License-Identifier: GPL-2.0
# rig/README.md describes the targets and their variables.

.PHONY: help tree save status

help:
	@sed -n '/^## Commands/,/^## /{/^|/p}' rig/README.md

tree save status:
	@rig/series $@
