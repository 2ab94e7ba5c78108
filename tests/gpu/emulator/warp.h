// Runs the text of the GPU's kernels on the processor. It is included before that text.
//
// Each thread of a warp is a fiber, which runs until its next shuffle or barrier. So a thread sees what
// another has written only where the kernel has ordered that, and a warp that splits is caught.

#include <ucontext.h>

extern "C" {
double cos(double), sin(double), log(double), pow(double, double), sqrt(double);
double fabs(double), fmin(double, double), fmax(double, double);
}

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __syncwarp() warp::meet(__LINE__)
#define __shfl_xor_sync(mask, value, distance) warp::shuffle(value, distance, __LINE__)

static struct {
    unsigned x;
} threadIdx, blockIdx;

static double __longlong_as_double(long long bits) {
    double value;
    __builtin_memcpy(&value, &bits, 8);
    return value;
}

static unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

namespace warp {

constexpr int LANES = 32;
constexpr int ENDED = 0;

static ucontext_t scheduler, fibers[LANES];
alignas(16) static char stacks[LANES][1 << 18];
// The line at which each thread waits, and what it offers in this round and the next.
static int lines[LANES];
static double offers[2][LANES];
static unsigned rounds;
static void (*entry)(const void *);
static const void *arguments;

static void meet(int line) {
    unsigned lane = threadIdx.x % LANES;
    lines[lane] = line;
    swapcontext(&fibers[lane], &scheduler);
}

static double shuffle(double value, int distance, int line) {
    double *offered = offers[rounds % 2];
    offered[threadIdx.x % LANES] = value;
    meet(line);
    return offered[threadIdx.x % LANES ^ distance];
}

static void thread() {
    entry(arguments);
    lines[threadIdx.x % LANES] = ENDED;
}

// Returns whether its threads kept together.
static bool run(unsigned first_thread) {
    for (int lane = 0; lane < LANES; lane++) {
        getcontext(&fibers[lane]);
        fibers[lane].uc_stack.ss_sp = stacks[lane];
        fibers[lane].uc_stack.ss_size = sizeof stacks[lane];
        fibers[lane].uc_link = &scheduler;
        makecontext(&fibers[lane], thread, 0);
    }
    do {
        for (int turn = 0; turn < LANES; turn++) {
            // Neighbouring warps take their threads in opposite orders.
            int lane = first_thread / LANES % 2 ? LANES - 1 - turn : turn;
            threadIdx.x = first_thread + lane;
            swapcontext(&scheduler, &fibers[lane]);
        }
        rounds++;
        for (int line : lines) {
            if (line != lines[0]) return false;
        }
    } while (lines[0] != ENDED);
    return true;
}

// Only one launch of a library may run at a time.
template <class Arguments> bool launch(void *kernel, unsigned blocks, unsigned threads, const void *given) {
    static void (*function)(Arguments);
    function = (void (*)(Arguments))kernel;
    entry = [](const void *given) { function(*(const Arguments *)given); };
    arguments = given;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        for (unsigned first = 0; first < threads; first += LANES) {
            if (!run(first)) return false;
        }
    }
    return true;
}

}  // namespace warp

// It follows the kernels, which declare `Arguments`.
#define EMULATED_LAUNCH \
    extern "C" bool emulated_launch(void *kernel, unsigned blocks, unsigned threads, const void *given) { \
        return warp::launch<Arguments>(kernel, blocks, threads, given); \
    }
