// What a run keeps between launches, and the errors that are measured from there.
//
// Its vectors are the kept ones from θ on, the sum behind its average, and the rings of past vectors.

// `weight·(rowᵀe)²`, or `e[partner]·rowᵀe` if it has a partner. The row is the terms `start..end`.
struct Product {
    double weight;
    u32 start, end, partner, has_partner;
};

struct alignas(16) Term {
    double value;
    u64 place;
};

struct Memory {
    const Arguments &a;
    // Those that share the run in this kernel.
    const u32 threads;
    u64 run;
    u32 lane;
    u32 schedule;
    // Counted within the batch.
    u64 replica;
    double *vectors;

    INLINE Memory(const Arguments &a, u32 threads = THREADS) : a(a), threads(threads) {
        run = thread_index() / threads;
        lane = threadIdx.x % threads;
        schedule = (u32)run % (u32)a.schedule_count;
        replica = (u32)run / (u32)a.schedule_count;
        u64 first_run = INTERLEAVED ? run - schedule : run;
        vectors = a.vectors + first_run * STORED_VECTORS * PADDED + (run - first_run);
    }

    // Neighbouring threads own neighbouring coordinates, or pairs of them.
    INLINE u32 coordinate(u32 i) const { return i / TOGETHER * TOGETHER * THREADS + lane * TOGETHER + i % TOGETHER; }

    // The runs of a replica touch the same few coordinates of sparse features, so those lie side by side.
    INLINE double &stored(u32 vector, u32 j) const {
        return vectors[((u64)vector * PADDED + j) * (INTERLEAVED ? a.schedule_count : 1)];
    }

    INLINE Words words() const { return {a.words + run, a.runs}; }

    INLINE double &record(u64 offset) const { return a.records[run * a.record_length + offset]; }

    INLINE void write(u64 offset, double value) const {
        if (lane == 0 && offset != NOWHERE) record(offset) = or_infinite(value);
    }

    // A coordinate of θ less the origin. With a `share`, which is one over the steps that count, it is
    // that of the average.
    INLINE double error(u32 j, double share) const {
        double weight = stored(0, j);
        if (share != 0.0) weight = LAZY_AVERAGE ? weight - share * stored(SUM, j) : share * stored(SUM, j);
        return weight - a.origin[j];
    }

    // This thread's part of a quadratic form of the error.
    INLINE double form(const Product *products, u32 count, double share) const {
        double part = 0.0;
        for (u32 index = lane; index < count; index += threads) {
            Product product = products[index];
            double dot = 0.0;
            for (u32 at = product.start; at < product.end; at++) {
                Term term = a.terms[at];
                dot += term.value * error(term.place, share);
            }
            part += dot * (product.has_partner ? error(product.partner, share) : product.weight * dot);
        }
        return part;
    }

    INLINE double squared_error(double share) const {
        if (PARTIAL_SPAN) return total(form(a.span, a.span_count, share), threads);
        double part = 0.0;
        for (u32 j = lane; j < DIMENSION; j += threads) part += error(j, share) * error(j, share);
        return total(part, threads);
    }

    INLINE double loss(double share) const {
        double part = form(a.curvature, a.curvature_count, share);
        for (u32 j = lane; j < DIMENSION; j += threads) part += 2.0 * a.slope[j] * error(j, share);
        return a.floor + total(part, threads);
    }

    INLINE void raise_peak(double error) const {
        if (lane == 0) record(a.peak_offset) = fmax(record(a.peak_offset), or_infinite(error));
    }
};

// Records the squared error and the quadratic loss after `from` steps, of θ or of its average.
KERNEL measure(const Arguments a) {
    Memory memory(a, MEASURING_THREADS);
    double share = a.is_averaged ? 1.0 / (double)(a.from - a.average_from) : 0.0;
    // Runs that are counted in episodes keep no average.
    bool is_missing = EPISODES && a.is_averaged;
    double error = is_missing ? infinity() : memory.squared_error(share);
    memory.write(a.error_offset, error);
    if (PEAKS && !a.is_averaged && a.from == a.steps) memory.raise_peak(error);
    if (a.loss_offset != NOWHERE) memory.write(a.loss_offset, is_missing ? infinity() : memory.loss(share));
}
