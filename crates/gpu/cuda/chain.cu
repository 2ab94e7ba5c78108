// Paths of a finite chain. They are those of `surestep_draws::Walker`, draw for draw.
//
// Each edge owns one slot of its state's alias table, and is known by the index of that slot.

// Where a state's slots begin, and how many they are. With none, `first` is the index of a `Law`.
struct Link {
    u32 first, width;
};

// The top 16 bits of the threshold with the width of the own edge's link, the starts of both edges'
// links, and the distance to the alias with the width of its link.
struct alignas(16) Slot {
    u32 own_head, own_first, alias_first, alias_head;
};

struct alignas(16) ExactSlot {
    u64 threshold;
    u32 own, alias;
};

// Exact slots over states, or with a `count` of 0 the one state `first`.
struct Law {
    u32 first, count;
};

struct alignas(16) Edge {
    u32 row, next_row;
    double reward;
};

struct alignas(16) EdgeDetail {
    double rho;
    u32 continues, window;
};

INLINE u32 pick(const ExactSlot *slots, u32 count, u64 word) {
    ExactSlot slot = slots[__umul64hi(word, count)];
    return word * count < slot.threshold ? slot.own : slot.alias;
}

// Whether 32 more bits could change a draw. A width of 0 gives the place 0.
INLINE bool is_unsettled(u32 place, u32 threshold) { return place - threshold < 1u << 17 || place < 1u << 16; }

// The data of one run. The datum of the next step has always been drawn.
//
// The tables of data begin with a datum of zeros, and go on with that of each slot, or for a
// BOOTSTRAP with that of each window.
struct Data {
    struct Drawn {
        u32 index;
        Edge edge;
        EdgeDetail detail;
    };

    const Arguments &a;
    Words words;
    Generator bits;
    // For the few draws that 32 bits do not settle, and for restarts.
    Generator spare;
    Link link;
    u32 unused_bits;
    bool has_unused_bits;
    Drawn now;

    INLINE Data(const Arguments &a, Words words, u64) : a(a), words(words) {}

    INLINE void begin(u64 replica) {
        spare = Generator::of_replica(a.seed, replica);
        bits = spare.child();
        link = {(u32)a.start_law, 0};
        unused_bits = 0;
        has_unused_bits = false;
        now = draw();
    }

    INLINE void load() {
        bits = words.generator();
        spare = words.from(4).generator();
        link = {(u32)words[8], (u32)(words[8] >> 32)};
        unused_bits = (u32)words[9];
        has_unused_bits = words[9] >> 32;
        now = datum((u32)words[10]);
    }

    INLINE void store() const {
        words.keep(bits);
        words.from(4).keep(spare);
        words[8] = (u64)link.width << 32 | link.first;
        words[9] = (u64)has_unused_bits << 32 | unused_bits;
        words[10] = now.index;
    }

    INLINE Drawn datum(u32 index) const { return {index, a.edges[index], a.details[index]}; }

    INLINE u32 next_bits() {
        has_unused_bits = !has_unused_bits;
        if (!has_unused_bits) return unused_bits;
        u64 word = bits.next();
        unused_bits = word >> 32;
        return (u32)word;
    }

    INLINE u64 widened(u32 top) { return (u64)top << 32 | spare.next() >> 32; }

#if BOOTSTRAP
    // Every window of a resampled recording has the same two edges: 0 goes on, and 1 jumps. So one
    // row of slots serves all, and a link starts at its window.
    INLINE u32 take_edge(u32 top) {
        u32 windows = a.windows;
        u32 window = link.width == 0 ? __umul64hi(spare.next(), windows) : link.first;
        ExactSlot slot = a.exact_slots[(top + 1) >> 31];
        u32 place = (top + 1) * link.width;
        u32 threshold = slot.threshold >> 32 & 0xffff0000;
        u32 edge = place < threshold ? slot.own : slot.alias;
        if (is_unsettled(place, threshold)) edge = pick(a.exact_slots, 2, widened(top));
        link.first = window + 1 == windows ? 0 : window + 1;
        link.width = edge == 1 && windows > 1 ? 0 : 2;
        return window < a.skipped_windows ? window + a.skipped_windows : window;
    }
#else
    INLINE u32 take_edge(u32 top) {
        u64 wide = (u64)(top + 1) * link.width;
        u32 place = (u32)wide;
        u32 index = link.first + (u32)(wide >> 32);
        Slot slot = a.slots[link.width == 0 ? 0 : index];
        u32 threshold = slot.own_head & 0xffff0000;
        bool is_own = place < threshold;
        if (is_unsettled(place, threshold)) {
            Link row = link.width == 0 ? a.states[draw_state(a.laws[link.first])] : link;
            index = pick(a.exact_slots + row.first, row.width, widened(top));
            slot = a.slots[index];
            is_own = true;
        }
        link.first = is_own ? slot.own_first : slot.alias_first;
        link.width = (is_own ? slot.own_head : slot.alias_head) & 0xffff;
        return is_own ? index : index + (slot.alias_head >> 16) - WIDEST_ROW;
    }

    INLINE u32 draw_state(Law law) {
        return law.count == 0 ? law.first : pick(a.law_slots + law.first, law.count, spare.next());
    }
#endif

    // The datum after `now`.
    INLINE Drawn draw() { return datum(1 + take_edge(next_bits())); }

    // Ends the step with this number.
    INLINE void move_on(const Drawn &drawn, u64 number) {
        if (DATA_RING > 0) {
            synchronise();
            words[DATA_WORDS + (number & (DATA_RING - 1))] = now.index;
        }
        now = drawn;
    }

    // The past of a window is that of the recording, even just after a jump.
    INLINE Drawn past(u64 number, u32 lag) const {
        if (lag == 0) return now;
        if (DATA_RING > 0) return datum((u32)words[DATA_WORDS + ((number - lag) & (DATA_RING - 1))]);
        u32 windows = a.windows;
        u32 back = lag < windows ? lag : lag % windows;
        u32 window = now.detail.window;
        return datum(1 + (window >= back ? window - back : window + windows - back));
    }

    INLINE Row features(u64 number, u32 lag) const { return Row::of(a, past(number, lag).edge.row); }
    INLINE Row next(u64 number, u32 lag) const { return Row::of(a, past(number, lag).edge.next_row); }
    INLINE double reward(u64 number, u32 lag) const { return past(number, lag).edge.reward; }
    INLINE double imaginary(u64 number, u32 lag) const { return a.imaginary[past(number, lag).index]; }
    INLINE double rho(u64 number, u32 lag) const { return past(number, lag).detail.rho; }
    INLINE double continues(u64 number, u32 lag) const { return past(number, lag).detail.continues ? 1.0 : 0.0; }
    INLINE double noise(u64) const { return 0.0; }
    INLINE double innovation(u64) const { return 0.0; }
};
