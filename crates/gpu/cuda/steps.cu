// The kernels that call the rule.

// Takes the steps, or the episodes, after `from` up to `to`.
KERNEL advance(const Arguments a) {
    Run run(a);
    run.load();
    bool is_between = true;
    for (u32 done = a.from; done != (u32)a.to; done += is_between) {
        if (PEAKS && is_between && (done & ((u32)a.peak_interval - 1)) == 0) run.look_for_peak();
#if EPISODES
        is_between = !run.data.now.detail.continues;
#endif
        run.step();
    }
    run.store();
}

#if SCORES
// Records a filter's output error: its mean over `points` data, `stride` steps apart, from the next on.
// Any steps spoil the run's memory, so they are taken on a copy.
KERNEL probe(const Arguments a) {
    Run run(a);
    run.load();
    double excess = 0.0;
    double at_origin = 0.0;
    for (u32 point = 0; point < a.points; point++) {
#pragma unroll 1
        for (u32 step = 0; point > 0 && step < a.stride; step++) run.step();
        run.fetch_rows();
        // The run's own weights, the origin, and perhaps the origin on the datum as it is.
#pragma unroll 1
        for (u32 turn = 0; turn < 2 + a.origin_keeps_noise; turn++) {
            Weights own = a.is_averaged ? FIXED_AT_AVERAGE : LEARNING;
            double score = run.score(turn == 0 ? own : FIXED_AT_ORIGIN, turn == 2);
            if (turn < 2) excess += turn == 0 ? score : -score;
            if (turn == 1 + a.origin_keeps_noise) at_origin += score;
        }
    }
    bool is_listed = a.schedules[run.schedule].count > 0;
    if (is_listed ? a.writes_listed : a.writes_unlisted) {
        run.write(a.loss_offset, a.is_excess ? a.floor + excess / a.points : (at_origin + excess) / a.points);
    }
}
#endif
