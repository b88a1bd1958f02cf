# SPDX-License-Identifier: GPL-2.0
# The tool's table, from the lines of rig/bench/tool. Needs table.awk.

{ seconds[$1] = $2; mib[$1] = $3 }

function against_stock(verb,  i, name) {
	for (i = 1; i <= nr; i++) {
		name = verb "/" size[i]
		ratio(name ", seconds", seconds[name], seconds["stock/" name], 1)
		ratio(name ", MiB", mib[name], mib["stock/" name], 1)
	}
}

# The sizes come in pairs, the second with ten times the samples of the first.
function growth(verb,  i, small, large) {
	for (i = 1; i < nr; i += 2) {
		small = verb "/" size[i]
		large = verb "/" size[i + 1]
		ratio(large ", seconds", seconds[large], seconds[small], 10)
		ratio(large ", MiB", mib[large], mib[small], 10)
	}
}

END {
	nr = split(sizes, size)
	heading("verb/samples/VMs", "stock")
	against_stock("report")
	against_stock("script")
	heading("verb/samples/VMs", "a tenth")
	growth("inject")
	growth("flamegraph")
	heading("Debian's kernel", "rival")
	ratio("A frame by ORC, to one by DWARF, ns", seconds["frame/orc"], seconds["frame/dwarf"], 0.5)
	limit("Reading symbols, ORC and BTF, seconds", seconds["attach"], 0, 0.3)
}
