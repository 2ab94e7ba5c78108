// A filter's signals on a Gaussian autoregression. They are the processor's, draw for draw.
//
// They are drawn ahead into rings, which the schedules of a replica share.

// One replica's rings, newest first. The input is there twice, so that no window wraps around.
struct Series {
    double *first;
    u32 size;

    INLINE Series(const Arguments &a, u64 replica) : first(a.series + replica * RINGS * a.ring), size(a.ring) {}

    INLINE u32 place(u64 sample) const { return (0 - (u32)sample) & (size - 1); }
    INLINE double *input(u64 sample) const { return first + place(sample); }
    INLINE double *desired(u64 sample) const { return input(sample) + 2 * size; }
    INLINE double *rho(u64 sample) const { return input(sample) + 3 * size; }
    INLINE double *noise(u64 sample) const { return input(sample) + 4 * size; }
    INLINE double *innovation(u64 sample) const { return input(sample) + 5 * size; }

    INLINE void set_input(u64 sample, double value) const {
        input(sample)[0] = value;
        input(sample)[size] = value;
    }
};

// Box and Muller's method. The top bits of the word give an angle within a quarter of the circle, and
// its lowest two pick the quarter.
INLINE void turn(double *pair, u64 word) {
    double angle = ((double)(word >> 12) * 0x1p-52 - 0.5) * 1.5707963267948966;
    double radius = word & 2 ? -pair[0] : pair[0];
    double x = radius * cos(angle);
    double y = radius * sin(angle);
    pair[0] = word & 1 ? x : y;
    pair[1] = word & 1 ? y : x;
}

INLINE void fill_normals(Generator &generator, double variance, double *out) {
    for (u32 at = 0; at < DRAWN; at += 2) {
        out[at] = sqrt(-2.0 * variance * log(1.0 - (double)(generator.next() >> 12) * 0x1p-52));
    }
    u64 word = 0;
    for (u32 at = 0; at < DRAWN; at += 2) {
        word = at % 4 == 0 ? generator.next() : rotate_left(word, 32);
        turn(out + at, word);
    }
}

// Draws the samples after `from` up to `to`, which are multiples of DRAWN. A thread takes a replica.
KERNEL draw(const Arguments a) {
    u64 replica = thread_index();
    if (replica >= a.replicas) return;
    Series series(a, replica);
    Words words = {a.generators + replica, a.replicas};
    Generator generator = words.generator();
    if (a.from == 0) {
        generator = Generator::of_replica(a.seed, a.first_replica + replica).child();
        for (u64 age = 0; age < a.memory; age++) series.set_input(0 - age, a.past[replica * a.memory + age]);
    }
    for (u64 last = a.from + DRAWN; last <= a.to; last += DRAWN) {
        fill_normals(generator, a.input_variance, series.innovation(last));
        if (a.noise_variance > 0.0) fill_normals(generator, a.noise_variance, series.noise(last));
        for (u64 sample = last - DRAWN + 1; sample <= last; sample++) {
            const double *earlier = series.input(sample - 1);
            double sum = *series.innovation(sample);
            for (u32 age = a.order; age-- > 0;) sum += a.coefficients[age] * earlier[age];
            series.set_input(sample, sum);
        }
    }
    words.keep(generator);
}

// The desired outputs of those samples, and the factors of NLMS. A thread takes a sample.
KERNEL respond(const Arguments a) {
    u64 replica = thread_index() / (a.to - a.from);
    if (replica >= a.replicas) return;
    u64 sample = a.to - thread_index() % (a.to - a.from);
    Series series(a, replica);
    const double *input = series.input(sample - a.desired_delay);
    double sum = 0.0;
    for (u32 age = 0; age < a.response_length; age++) sum += a.response[age] * input[age];
    *series.desired(sample) = sum + *series.noise(sample);
    if (NORMALIZED) {
        const double *window = series.input(sample - a.window_delay);
        double power = 0.0;
        for (u32 age = 0; age < DIMENSION; age++) power += window[age] * window[age];
        *series.rho(sample) = normalizer(a.epsilon, power);
    }
}

// The data of one run. The first LEAD_IN samples only fill the rule's past.
struct Data {
    struct Drawn {};

    const Arguments &a;
    Series series;

    INLINE Data(const Arguments &a, Words, u64 replica) : a(a), series(a, replica) {}

    INLINE void begin(u64) {}
    INLINE void load() {}
    INLINE void store() const {}
    INLINE Drawn draw() { return {}; }
    INLINE void move_on(Drawn, u64) {}

    INLINE Row features(u64 number, u32 lag) const { return {series.input(LEAD_IN + number - lag - a.window_delay)}; }
    INLINE double reward(u64 number, u32 lag) const { return *series.desired(LEAD_IN + number - lag); }
    INLINE double rho(u64 number, u32 lag) const { return *series.rho(LEAD_IN + number - lag); }
    INLINE double noise(u64 number) const { return *series.noise(LEAD_IN + number); }
    INLINE double innovation(u64 number) const { return *series.innovation(LEAD_IN + number); }
};
