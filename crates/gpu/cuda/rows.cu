// One vector of features.

#if SPARSE
// A loop over this thread's share of a row's entries. The entry at the place `j` is `value`.
#if ROW_LENGTH == 0
#define EACH_ENTRY(row) \
    _Pragma("unroll 1") for (u32 entry = row.start + lane; entry < row.end; entry += THREADS) { \
        const u32 i = 0, j = row.place(entry); \
        const double value = row.value(entry);
#else
// Without a branch on the row, the loads of several rows overlap. The row of zeros is the first times 0.
#define EACH_ENTRY(row) \
    _Pragma("unroll 4") for (u32 taken = 0; taken < ROW_LENGTH; taken += THREADS) { \
        if (ROW_LENGTH % THREADS > 0 && taken + lane >= ROW_LENGTH) break; \
        const u32 i = 0, j = row.place(row.start + taken + lane); \
        const double value = row.end == 0 ? 0.0 : row.value(row.start + taken + lane);
#endif
#define END_ENTRIES }

struct Row {
    const u32 *places;
    const double *values;
    u32 start, end;

    static INLINE Row of(const Arguments &a, u32 index) {
        if (ROW_LENGTH == 0) return {a.places, a.features, a.starts[index], a.starts[index + 1]};
        if (index == (u32)a.zero_row) return {a.places, a.features, 0, 0};
        return {a.places, a.features, index * ROW_LENGTH, (index + 1) * ROW_LENGTH};
    }

    INLINE u32 place(u32 entry) const { return ONE_HOT ? entry : places[entry]; }
    INLINE double value(u32 entry) const { return ALL_ONES ? 1.0 : values[entry]; }

    INLINE double at(u32 j) const {
        u32 low = start;
        for (u32 high = end; low < high;) {
            u32 middle = low + (high - low) / 2;
            if (place(middle) < j) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low < end && place(low) == j ? value(low) : 0.0;
    }
};
#else
struct alignas(16) Pair {
    double first, second;
};

// Rows are either PADDED with zeros, and aligned, or they are overlapping windows of a series.
struct Row {
    const double *values;

    static INLINE Row of(const Arguments &a, u32 index) {
        return {a.features + (u64)index * ROW_STRIDE};
    }

    INLINE double at(u32 j) const { return !WINDOWS || PADDED == DIMENSION || j < DIMENSION ? values[j] : 0.0; }
};
#endif
