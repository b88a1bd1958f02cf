# SPDX-License-Identifier: GPL-2.0
# The kernel's table, from the lines of rig/bench/measure. Needs table.awk.

{ cost[$1] = $2 }

function user_space(what,  best, kick, kicks) {
	split("handler sigwait uring", kicks)
	for (kick in kicks)
		if (kicks[kick] "/" what in cost && (!best || cost[kicks[kick] "/" what] < best))
			best = cost[kicks[kick] "/" what]
	return best
}

function unwinding(prefix, layout) {
	return cost[prefix "perf/chain/" layout] - cost["none/perf/no-walk"]
}

function per_frame(prefix) {
	return (cost[prefix "120-on-1"] - cost[prefix "8-on-1"]) / 112
}

END {
	heading(arch ", instructions", "rival")
	ratio("32 frames on 3 pages, to user space", cost["perf/chain/32-on-3"],
	      user_space("chain/32-on-3"), 0.5)
	ratio("  kicked by a signal, with a handler", cost["perf/chain/32-on-3"],
	      cost["handler/chain/32-on-3"])
	ratio("  kicked by a signal, with sigwait", cost["perf/chain/32-on-3"],
	      cost["sigwait/chain/32-on-3"])
	ratio("  kicked by io_uring", cost["perf/chain/32-on-3"], cost["uring/chain/32-on-3"])
	ratio("  an IP alone, on the stock kernel", cost["stock/perf/ip"],
	      user_space("chain/32-on-3"))
	ratio("Its unwinding alone, to the 2023 design", unwinding("", "32-on-3"),
	      unwinding("2023/", "32-on-3"), 0.2)
	limit("A further frame, to the host's unwinder", per_frame("perf/chain/"),
	      (cost["host/120"] - cost["host/8"]) / 112, 25)
	ratio("Registers and 2 KiB of stack, to user space", cost["perf/state/32-on-3"],
	      user_space("state/32-on-3"), 0.6)
	limit("An exit to KVM, to stock", cost["exit/kernel"], cost["stock/exit/kernel"],
	      cost["stock/exit/kernel"] + 10)
	limit("An exit to user space, to stock", cost["exit/user"], cost["stock/exit/user"],
	      cost["stock/exit/user"] + 10)
	limit("A memslot update, to stock", cost["memslot/update"], cost["stock/memslot/update"],
	      cost["stock/memslot/update"])
	ratio("perf_hw_clock, to the default clock", cost["perf/hw-clock"], cost["perf/ip"], 1)
	ratio("An IP alone, to stock", cost["perf/ip"], cost["stock/perf/ip"])
	figure("Hostile guest: callchain", cost["perf/chain/hostile"])
	figure("Hostile guest: with 32 KiB of stack and 8 reads", cost["perf/all/hostile"])

	nr = split(layouts, layout)
	for (i = 1; i <= nr; i++)
		ratio(layout[i] ", to user space", cost["perf/chain/" layout[i]],
		      user_space("chain/" layout[i]))
	for (i = 1; i <= nr; i++)
		ratio(layout[i] ", unwinding alone, to 2023", unwinding("", layout[i]),
		      unwinding("2023/", layout[i]))
}
