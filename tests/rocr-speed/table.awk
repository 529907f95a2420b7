# Turns lines of "who, row, figure, ioctls" into a table. Each row shows the round whose ratio is
# the median, because a machine can change between rounds: a host may move its cores apart.

function ratio(peer, name, round) { return figure["rocr", peer, round] / figure["ours", name, round] }

function median_round(peer, name,    rounds, round, other, below) {
    rounds = count["ours", name]
    for (round = 1; round <= rounds; round++) {
        below = 0
        for (other = 1; other <= rounds; other++)
            below += ratio(peer, name, other) < ratio(peer, name, round) ||
                     ratio(peer, name, other) == ratio(peer, name, round) && other < round
        if (below == int((rounds - 1) / 2)) return round
    }
}

function record(who, name, value, calls,    round) {
    if (!(name in seen)) { seen[name]; order[++rows] = name }
    round = ++count[who, name]
    figure[who, name, round] = value
    ioctls[who, name, round] = calls
}

{ record($1, $2, $3, $4) }
$2 == "cold_dlopen" { dlopen = $3 }
$2 == "cold_init" && dlopen { record($1, "cold_dlopen+init", dlopen + $3, "-") }

END {
    print "| Row | ROCR | Aqueduct | Ratio | ROCR's ioctls | Ours |"
    print "|---|--:|--:|--:|--:|--:|"
    for (r = 1; r <= rows; r++) {
        name = order[r]
        # ROCR has no replay, so its figure is that of enqueueing.
        peer = name == "replayed_dispatch" ? "enqueue_dispatch" : name
        if (!count["rocr", peer]) continue
        round = median_round(peer, name)
        printf "| %s | %.1f | %.1f | %.2f | %s | %s |\n", name, figure["rocr", peer, round],
            figure["ours", name, round], ratio(peer, name, round),
            ioctls["rocr", peer, round], ioctls["ours", name, round]
        if (ioctls["ours", name, round] == "-" || name ~ /^limit_/) continue
        logs += log(ratio(peer, name, round))
        timed++
    }
    if (timed) printf "\nGeometric mean of the %d timed HSA rows: %.2f times as fast.\n", timed, exp(logs / timed)
}
