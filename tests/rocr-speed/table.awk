# Turns lines of "who, row, figure, ioctls" into a table of medians and ratios.

function median(who, name) { return figures[who, name, middle(who, name)] }
function middle(who, name) { return int((count[who, name] + 1) / 2) }
function ioctls(who, name) { return calls[who, name, middle(who, name)] }

function row(name, theirs, ours, their_ioctls, our_ioctls) {
    printf "| %s | %.1f | %.1f | %.2f | %s | %s |\n", name, theirs, ours, theirs / ours, their_ioctls, our_ioctls
}

!($2 in seen) { seen[$2]; order[++rows] = $2 }

{
    for (k = ++count[$1, $2]; k > 1 && figures[$1, $2, k - 1] > $3 + 0; k--) {
        figures[$1, $2, k] = figures[$1, $2, k - 1]
        calls[$1, $2, k] = calls[$1, $2, k - 1]
    }
    figures[$1, $2, k] = $3 + 0
    calls[$1, $2, k] = $4
}

END {
    print "| Row | ROCR | Aqueduct | Ratio | ROCR's ioctls | Ours |"
    print "|---|--:|--:|--:|--:|--:|"
    for (r = 1; r <= rows; r++) {
        name = order[r]
        # ROCR has no replay, so its figure is that of enqueueing.
        peer = name == "replayed_dispatch" ? "enqueue_dispatch" : name
        if (!count["rocr", peer]) continue
        row(name, median("rocr", peer), median("ours", name), ioctls("rocr", peer), ioctls("ours", name))
        if (ioctls("ours", name) == "-" || name ~ /^limit_/) continue
        logs += log(median("rocr", name) / median("ours", name))
        timed++
    }
    if (count["rocr", "cold_dlopen"] && count["rocr", "cold_init"])
        row("cold_dlopen+init", median("rocr", "cold_dlopen") + median("rocr", "cold_init"),
            median("ours", "cold_dlopen") + median("ours", "cold_init"), "-", "-")
    if (timed) printf "\nGeometric mean of the %d timed HSA rows: %.2f times as fast.\n", timed, exp(logs / timed)
}
