// What every part uses. The constants in capitals and `Arguments` come before it.
//
// THREADS neighbouring threads of a warp share a run. Each owns OWNED of a vector's coordinates, and
// each holds a copy of every number. All of a warp reaches the same shuffles, so there are no idle
// runs: a launch is filled up with further replicas, whose records nobody reads.

#define INLINE __device__ __forceinline__
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)

// A loop over this thread's coordinates: `i` counts them, and `j` is the place in the vector.
#define EACH _Pragma("unroll unrolled") for (u32 i = 0, j = coordinate(0); i < OWNED; j = coordinate(++i))
constexpr int unrolled = UNROLLED;

constexpr u32 PADDED = THREADS * OWNED;
constexpr u64 NOWHERE = ~0ull;

INLINE u64 thread_index() { return (u64)blockIdx.x * BLOCK + threadIdx.x; }

// The sum over the threads of a run. All of them get the same bits.
INLINE double total(double part, u32 threads = THREADS) {
#pragma unroll
    for (int distance = threads / 2; distance > 0; distance /= 2) {
        part += __shfl_xor_sync(~0u, part, distance);
    }
    return part;
}

// Orders what the threads of a run read and write in memory.
INLINE void synchronise() {
    if (THREADS > 1) __syncwarp();
}

INLINE double infinity() { return __longlong_as_double(0x7ff0000000000000ll); }

// Only an overflow leads to NaN.
INLINE double or_infinite(double value) { return fabs(value) < infinity() ? value : infinity(); }

INLINE double quotient(double a, double b) { return b == 0.0 ? 0.0 : a / b; }

INLINE double normalizer(double epsilon, double power) {
    double weight = 1.0 / (epsilon + power);
    return power > 0.0 && fabs(weight) < infinity() ? weight : 0.0;
}

INLINE u64 rotate_left(u64 word, int by) { return word << by | word >> (64 - by); }

INLINE u64 split_mix(u64 &state) {
    u64 word = state += 0x9e3779b97f4a7c15ull;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ull;
    word = (word ^ word >> 27) * 0x94d049bb133111ebull;
    return word ^ word >> 31;
}

// xoshiro256++, of Blackman and Vigna.
struct Generator {
    u64 a, b, c, d;

    // The stream of one replica, as `surestep_markov::stream` seeds it.
    static INLINE Generator of_replica(u64 seed, u64 index) {
        u64 key = split_mix(seed);
        u64 words = key ^ split_mix(index);
        Generator stream;
        stream.a = key;
        stream.b = split_mix(words);
        stream.c = split_mix(words);
        stream.d = split_mix(words);
        return stream;
    }

    INLINE Generator child() {
        Generator child;
        child.a = next();
        child.b = next();
        child.c = next();
        child.d = next();
        return child;
    }

    INLINE u64 next() {
        u64 result = rotate_left(a + d, 23) + a;
        u64 shifted = b << 17;
        c ^= a;
        d ^= b;
        b ^= c;
        a ^= d;
        c ^= shifted;
        d = rotate_left(d, 45);
        return result;
    }
};

// A run's 64-bit words in memory. Those of neighbouring runs lie side by side.
struct Words {
    u64 *first;
    u64 stride;

    INLINE u64 &operator[](u32 index) const { return first[index * stride]; }
    INLINE double &number(u32 index) const { return ((double *)first)[index * stride]; }
    INLINE Words from(u32 index) const { return {&(*this)[index], stride}; }

    INLINE Generator generator() const { return {(*this)[0], (*this)[1], (*this)[2], (*this)[3]}; }

    INLINE void keep(const Generator &generator) const {
        (*this)[0] = generator.a;
        (*this)[1] = generator.b;
        (*this)[2] = generator.c;
        (*this)[3] = generator.d;
    }
};

// `scale/(n + offset)^power`, or else `count` listed steps from `first` on.
struct Schedule {
    double scale, offset, power;
    u64 first, count;
};

// The size of the step with this number, counted from 1.
INLINE double step_size(const Arguments &a, u32 index, u64 number) {
    Schedule schedule = a.schedules[index];
    if (schedule.count > 0) {
        return a.listed[schedule.first + (number < schedule.count ? number : schedule.count) - 1];
    }
    return schedule.scale / pow((double)number + schedule.offset, schedule.power);
}

// Tabulates the sizes of the steps after `sizes_from` up to `to`, a thread for each.
KERNEL tabulate(const Arguments a) {
    u64 index = thread_index();
    u64 number = a.sizes_from + 1 + index / a.schedule_count;
    if (number <= a.to) a.sizes[index] = step_size(a, index % a.schedule_count, number);
}
