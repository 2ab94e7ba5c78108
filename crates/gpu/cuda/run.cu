// A run while it takes steps. The rule's own code follows, as `update` and `output_error`.

// The weights that a filter's output error is asked of. A fixed filter has always had them.
enum Weights { LEARNING, FIXED_AT_ORIGIN, FIXED_AT_AVERAGE };

struct Run : Memory {
    Data data;
    // The number of the next step, counted from 1.
    u64 number;
    double constant_size;
    // 1 once steps count towards the average, and how many have.
    double counts, counted;
    // One over that, while a filter is scored.
    double share;
    double numbers[KEPT_NUMBERS + 1];
#if IN_REGISTERS
    double registers[SUM + 1][OWNED];
    double features[OWNED], next[OWNED];
    u32 row_in_next;
#endif

    INLINE Run(const Arguments &a) : Memory(a), data(a, words().from(RULE_WORDS), replica) {}

    INLINE void update();
    INLINE double output_error(Weights weights, double left_out);

    // A coordinate of one of the vectors up to SUM.
    INLINE double &kept(u32 vector, u32 i, u32 j) {
#if IN_REGISTERS
        return registers[vector][i];
#else
        return stored(vector, j);
#endif
    }

    // The place in a ring of this size of the value of `lag` steps ago.
    INLINE u32 turned(u32 size, u32 lag) const { return ((u32)number - lag) & (size - 1); }

    INLINE double alpha(u32 lag) const {
        if (lag > 0 && number <= lag) return 0.0;
        if (!VARYING) return constant_size;
        if (EPISODES) return step_size(a, schedule, number - lag);
        return a.sizes[(number - lag - a.sizes_from - 1) * a.schedule_count + schedule];
    }

    INLINE double fixed(Weights weights, u32 i, u32 j) {
        double origin = a.origin[j];
        double average = share * kept(SUM, i, j);
        return weights == FIXED_AT_ORIGIN ? origin : average;
    }

    INLINE void load() {
        data.load();
        number = EPISODES ? words()[0] + 1 : a.from + 1;
        constant_size = a.schedules[schedule].scale;
        counts = a.from >= a.average_from;
        counted = a.from >= a.average_from ? a.from - a.average_from : 0;
#pragma unroll
        for (int index = 0; index < KEPT_NUMBERS; index++) numbers[index] = words().number(1 + index);
#if IN_REGISTERS
        row_in_next = ~0u;
#pragma unroll
        for (u32 vector = 0; vector <= SUM; vector++) {
            EACH registers[vector][i] = stored(vector, j);
        }
        EACH next[i] = 0.0;
#endif
    }

    INLINE void store_vectors(u32 count) {
#if IN_REGISTERS
#pragma unroll
        for (u32 vector = 0; vector < count; vector++) {
            EACH stored(vector, j) = registers[vector][i];
        }
#endif
    }

    INLINE void store() {
        store_vectors(SUM + 1);
        synchronise();
        if (lane > 0) return;
        data.store();
        words()[0] = number - 1;
#pragma unroll
        for (int index = 0; index < KEPT_NUMBERS; index++) words().number(1 + index) = numbers[index];
    }

#if IN_REGISTERS
    INLINE void fetch(Row row, double (&out)[OWNED]) const {
        EACH {
            if (WINDOWS || TOGETHER == 1) {
                out[i] = row.at(j);
            } else if (i % 2 == 0) {
                Pair pair = *(const Pair *)(row.values + j);
                out[i] = pair.first;
                out[i + TOGETHER - 1] = pair.second;
            }
        }
    }
#endif

    INLINE void fetch_rows() {
#if IN_REGISTERS && READS_NEXT
        // Within an episode a step's features are the last step's next ones.
        EACH features[i] = next[i];
        if (data.now.edge.row != row_in_next) fetch(data.features(number, 0), features);
        row_in_next = data.now.edge.next_row;
        fetch(data.next(number, 0), next);
#elif IN_REGISTERS
        fetch(data.features(number, 0), features);
#endif
    }

    // The draw of the following datum waits on nothing here, so its loads overlap the arithmetic.
    INLINE void step() {
        fetch_rows();
        Data::Drawn drawn = data.draw();
        update();
        data.move_on(drawn, number);
        number++;
        counted += counts;
    }

    INLINE void look_for_peak() {
        if (IN_REGISTERS && !PARTIAL_SPAN) {
            double part = 0.0;
            EACH part += (kept(0, i, j) - a.origin[j]) * (kept(0, i, j) - a.origin[j]);
            raise_peak(total(part));
        } else {
            store_vectors(1);
            synchronise();
            raise_peak(squared_error(0.0));
            synchronise();
        }
    }

    // The squared output error on the next datum. What is independent of the weights is left out of
    // the desired output, and its variance is added.
    INLINE double score(Weights weights, bool keeps_noise) {
        share = 1.0 / counted;
        double first = weights == LEARNING ? kept(0, 0, 0) : fixed(weights, 0, 0);
        double gain = a.innovation_in_desired;
        if (a.innovation_in_window) gain -= total(lane == 0 ? first : 0.0);
        double left_out = data.noise(number) + gain * data.innovation(number);
        double variance = a.noise_variance + gain * gain * a.input_variance;
        return output_error(weights, keeps_noise ? 0.0 : left_out) + (keeps_noise ? 0.0 : variance);
    }
};

KERNEL begin(const Arguments a) {
    Run run(a);
    for (u32 j = run.lane; j < DIMENSION; j += THREADS) run.stored(0, j) = a.start[j];
    run.data.begin(a.first_replica + run.replica);
    if (run.lane == 0) run.data.store();
}
