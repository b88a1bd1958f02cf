# SPDX-License-Identifier: GPL-2.0
# The rows of the benchmark's tables.

function heading(title, rival) {
	printf "\n%-50s %9s %9s %6s  %s\n", title, "ours", rival, "ratio", "target"
}

function number(value) {
	return sprintf(value < 1 ? "%.3f" : value < 100 ? "%.1f" : "%.0f", value)
}

function row(what, ours, rival, verdict) {
	printf "%-50s %9s %9s %6s  %s\n", what, number(ours), rival ? number(rival) : "",
	       rival ? sprintf("%.2f", ours / rival) : "", verdict
}

function figure(what, ours) {
	row(what, ours)
}

# Without a target, the row is there for comparison.
function ratio(what, ours, rival, target) {
	if (ours <= 0 || rival <= 0)
		row(what, ours, 0, "NOT MEASURED")
	else if (!target)
		row(what, ours, rival)
	else
		row(what, ours, rival,
		    target "x " (sprintf("%.2f", ours / rival) + 0 <= target ? "holds" : "MISSED"))
}

function limit(what, ours, rival, target) {
	row(what, ours, rival, number(target) " " (ours <= target ? "holds" : "MISSED"))
}
