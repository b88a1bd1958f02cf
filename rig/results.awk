# SPDX-License-Identifier: GPL-2.0
# Judge one job of rig/test. Input: the job's commands, then its log.
# Prints a line for each command, and writes "passed failed skipped" to $counts.

function report(verdict, text)
{
	printf "%s  %-14s %s\n", verdict, where, text
}

function show_output(    i)
{
	for (i = lines > 60 ? lines - 59 : 1; i <= lines; i++)
		print "      | " output[i]
}

function fail(text)
{
	failed++
	report("FAIL", text)
	show_output()
}

FILENAME == ARGV[1] { expected[++tests] = $0; next }

/^=== begin / { lines = ok = bad = skip = plan = 0; notes = ""; next }

/^=== end / {
	text = expected[++ran]
	cases = ok + bad + skip
	if ($3 == 4 && !skip)
		skip++
	else if ($3 != 0 && $3 != 4 && !bad)
		bad++
	else if ($3 == 0 && plan && plan != cases)
		bad++
	else if (!cases)
		ok++
	passed += ok; failed += bad; skipped += skip
	report(bad ? "FAIL" : ok ? "ok  " : "skip", text \
	       " (" (cases ? ok " of " cases ", " : "") ($3 ? "status " $3 ", " : "") $4 " s)")
	printf "%s", notes
	if (bad)
		show_output()
	lines = 0
	next
}

/^=== job ended / {
	if ($4 != 0 || ran < tests)
		fail("the build or the host")
	lines = 0
	next
}

{ output[++lines] = $0 }
/^1\.\.[0-9]/ { plan += substr($1, 4) }
/^ok [0-9].*# SKIP/ { skip++; notes = notes "      " $0 "\n"; next }
/^ok [0-9]/ { ok++ }
/^not ok [0-9]/ { bad++; notes = notes "      " $0 "\n" }

END {
	while (ran < tests)
		fail(expected[++ran] " (did not run to its end)")
	print passed + 0, failed + 0, skipped + 0 >counts
}
