/* Stockham's FFT of a row that a team of threads holds in registers. Before this file come:
 *   Real                  float or double
 *   RADICES, MORE_RADICES each pass's radix less one, in five bits
 *   TEAM_THREADS, TEAMS   a block has that many teams, each with a row of its own
 *   BY_COLUMNS            neighbouring threads are in different teams, as their rows are neighbours
 *   BLOCKS                of a cluster, which take each team's members in turn; only BY_COLUMNS
 *   DYNAMIC_KIB           the shared memory that the launch gives, or 0
 *
 * A pass deals its butterflies to the team's members in rounds, and points change hands through
 * shared memory between passes. An inverse takes the radices backwards. So it starts from the deal
 * that a forward transform ends with, and ends with the deal that one starts from. */
#pragma once

#include "butterflies.cuh"
#include "cluster.cuh"

using Point = Complex<Real>;

constexpr int listed_radix(int index)
{
    return ((RADICES | MORE_RADICES << 16) >> 5 * index & 31) + 1;
}

constexpr int PASSES = 2 + (listed_radix(2) > 1) + (listed_radix(3) > 1) + (listed_radix(4) > 1);
constexpr int THREADS = TEAMS * TEAM_THREADS / BLOCKS;

constexpr int radix_of(bool inverse, int pass)
{
    return listed_radix(inverse ? PASSES - 1 - pass : pass);
}

/* The length of the transforms that are complete before a pass. */
constexpr int span_of(bool inverse, int pass)
{
    return pass == 0 ? 1 : span_of(inverse, pass - 1) * radix_of(inverse, pass - 1);
}

constexpr int POINTS = span_of(false, PASSES);

constexpr int rounds_of(int radix)
{
    return (POINTS / radix + TEAM_THREADS - 1) / TEAM_THREADS;
}

constexpr int most_slots(int pass = 0)
{
    const int radix = listed_radix(pass);

    return pass == PASSES ? 0 : greater(radix * rounds_of(radix), most_slots(pass + 1));
}

/* A real transform's spectrum has one more point, which the first member holds after the rest. */
constexpr int NYQUIST = most_slots();
using Slots = Point[NYQUIST + 1];

inline unsigned member()
{
    if constexpr (BY_COLUMNS)
        return threadIdx.x / TEAMS * BLOCKS + blockIdx.x % BLOCKS;
    return TEAMS == 1 ? threadIdx.x : threadIdx.x % TEAM_THREADS;
}

inline unsigned team()
{
    return BY_COLUMNS ? threadIdx.x % TEAMS : TEAMS == 1 ? 0 : threadIdx.x / TEAM_THREADS;
}

/* Slot round·RADIX + j holds point j of that round's butterfly. A member without one repeats the
 * last, so that it has nothing to skip but its writes. */
template <int RADIX_>
struct Deal {
    static constexpr int RADIX = RADIX_, BUTTERFLIES = POINTS / RADIX, ROUNDS = rounds_of(RADIX);
    static constexpr int SLOTS = ROUNDS * RADIX;

    static bool owns(int slot)
    {
        const int first = slot / RADIX * TEAM_THREADS;

        return first + TEAM_THREADS <= BUTTERFLIES || first + member() < BUTTERFLIES;
    }

    static unsigned butterfly(int slot)
    {
        return owns(slot) ? slot / RADIX * TEAM_THREADS + member() : BUTTERFLIES - 1;
    }

    /* The slot's position in the row, less the butterfly's. */
    static constexpr int offset(int slot)
    {
        return slot % RADIX * BUTTERFLIES;
    }
};

/* A pass writes runs of `span` points, in groups of `radix` runs. This gap after each group makes
 * the next one's run follow in the banks of shared memory, unless it would waste too much. */
constexpr int gap_of(bool inverse, int pass, int word_bytes)
{
    const int span = span_of(inverse, pass), group = span * radix_of(inverse, pass);
    const int banks = greater(128 / word_bytes / (BY_COLUMNS ? TEAMS : 1), 1);
    const int gap = span == 1 ? 1 - group % 2 : (banks - (group - span) % banks) % banks;

    return BLOCKS == 1 && banks > 1 && 4 * gap <= group ? gap : 0;
}

constexpr int pitch_of(bool inverse, int pass, int word_bytes)
{
    return POINTS + POINTS / span_of(inverse, pass + 1) * gap_of(inverse, pass, word_bytes);
}

constexpr int shared_bytes(int word_bytes)
{
    int pitch = POINTS + 1;

    for (int pass = 0; pass < PASSES - 1; pass++)
        pitch = greater(
            pitch, greater(pitch_of(false, pass, word_bytes), pitch_of(true, pass, word_bytes)));
    return pitch / BLOCKS * TEAMS * word_bytes;
}

/* Every GPU gives a block 48 KiB. Where points would take too much, their parts travel in turn. */
constexpr bool TRADES_PARTS = shared_bytes(sizeof(Point)) > greater(DYNAMIC_KIB, 48) << 10;
using Word = Either<TRADES_PARTS, Real, Point>;

/* It also has room for a double-precision point from each thread. */
#if DYNAMIC_KIB
extern __shared__ complex128 shared_memory[];
#else
__shared__ complex128 shared_memory[greater((shared_bytes(sizeof(Word)) + 15) / 16, THREADS)];
#endif

/* A word of the team's share. The offset is a constant, which costs no instruction.
 *
 * The blocks of a cluster take the words in turn, as they do the members. BLOCKS divides every
 * count of butterflies, so a member reads only its own block's words. It writes another's only
 * until BLOCKS divides the span, which is usually after the first pass. */
template <int PITCH, class T = Word, bool IS_NEAR = true>
__forceinline__ T &place(unsigned first, int offset)
{
    T *words = reinterpret_cast<T *>(shared_memory);

    if constexpr (!BY_COLUMNS) {
        return (words + (team() * PITCH + first))[offset];
    } else if constexpr (IS_NEAR) {
        return (words + (first / BLOCKS * TEAMS + team()))[offset / BLOCKS * TEAMS];
    } else {
        first += offset % BLOCKS;
        return in_block(first % BLOCKS, &place<PITCH, T>(first, 0))[offset / BLOCKS * TEAMS];
    }
}

template <int PART, class T>
__forceinline__ auto &word_of(Complex<T> &point)
{
    if constexpr (TRADES_PARTS)
        return PART == 0 ? point.re : point.im;
    else
        return point;
}

/* The route says where each slot of `from` is written, and each of `to` read. They may be one. */
template <class Route, int PART = 0>
__forceinline__ void trade(Slots &from, Slots &to)
{
    await_readers<Route::IS_NEAR>();
#pragma unroll
    for (int slot = 0; slot < Route::From::SLOTS; slot++)
        if (Route::From::owns(slot))
            Route::written(slot) = word_of<PART>(from[slot]);
    if (Route::HAS_NYQUIST && member() == 0)
        place<POINTS + 1>(0, POINTS) = word_of<PART>(from[NYQUIST]);
    synchronize<Route::IS_NEAR>();
#pragma unroll
    for (int slot = 0; slot < Route::To::SLOTS; slot++)
        word_of<PART>(to[slot]) = Route::read(slot);
    if constexpr (TRADES_PARTS && PART == 0)
        trade<Route, 1>(from, to);
}

template <bool INVERSE, int PASS>
struct ToNextPass {
    using From = Deal<radix_of(INVERSE, PASS)>;
    using To = Deal<radix_of(INVERSE, PASS + 1)>;
    static constexpr bool HAS_NYQUIST = false;
    static constexpr int SPAN = span_of(INVERSE, PASS), GROUP = SPAN * From::RADIX;
    static constexpr bool IS_NEAR = SPAN % BLOCKS == 0;
    static constexpr int GAP = gap_of(INVERSE, PASS, sizeof(Word));
    static constexpr int PITCH = pitch_of(INVERSE, PASS, sizeof(Word));

    static Word &written(int slot)
    {
        const unsigned b = From::butterfly(slot);

        return place<PITCH, Word, IS_NEAR>(b + b / SPAN * (GROUP + GAP - SPAN),
                                           slot % From::RADIX * SPAN);
    }

    static Word &read(int slot)
    {
        const unsigned b = To::butterfly(slot);

        return place<PITCH>(b + b / GROUP * GAP, To::offset(slot) / GROUP * (GROUP + GAP));
    }
};

template <bool INVERSE, int PASS = 0>
__forceinline__ void run_passes(Slots &slots)
{
    using Now = Deal<radix_of(INVERSE, PASS)>;
    constexpr int RADIX = Now::RADIX, SPAN = span_of(INVERSE, PASS);

#pragma unroll
    for (int first = 0; first < Now::SLOTS; first += RADIX) {
        Point z[RADIX];

#pragma unroll
        for (int j = 0; j < RADIX; j++)
            z[j] = slots[first + j];
        if constexpr (PASS > 0)
            twiddle<SPAN * RADIX>(z, Now::butterfly(first) % SPAN);
        butterfly(z);
#pragma unroll
        for (int j = 0; j < RADIX; j++)
            slots[first + j] = z[j];
    }
    if constexpr (PASS + 1 < PASSES) {
        trade<ToNextPass<INVERSE, PASS>>(slots, slots);
        run_passes<INVERSE, PASS + 1>(slots);
    }
}

using SignalDeal = Deal<listed_radix(0)>;
using SpectrumDeal = Deal<listed_radix(PASSES - 1)>;

template <int COUNT>
__forceinline__ void swap_parts(Slots &slots)
{
#pragma unroll
    for (int slot = 0; slot < COUNT; slot++)
        slots[slot] = {slots[slot].im, slots[slot].re};
}

/* With the parts of its points swapped, a forward transform is an inverse one. */
template <bool INVERSE>
__forceinline__ void transform(Slots &slots)
{
    if constexpr (INVERSE)
        swap_parts<SpectrumDeal::SLOTS>(slots);
    run_passes<INVERSE>(slots);
    if constexpr (INVERSE)
        swap_parts<SignalDeal::SLOTS>(slots);
}

/* Gives each slot the point at POINTS less its position. */
struct ToMirror {
    using From = SpectrumDeal;
    using To = SpectrumDeal;
    static constexpr bool HAS_NYQUIST = true, IS_NEAR = true; /* no cluster takes real values */

    static Word &written(int slot)
    {
        return place<POINTS + 1>(From::butterfly(slot), From::offset(slot));
    }

    static Word &read(int slot)
    {
        return place<POINTS + 1>(POINTS - To::butterfly(slot), -To::offset(slot));
    }
};

/* A real signal is transformed as points whose parts are its even and odd samples. This turns that
 * transform into the signal's own, or back. */
template <bool INVERSE>
__forceinline__ void separate_halves(Slots &slots)
{
    constexpr int RADIX = SpectrumDeal::RADIX;
    constexpr Roots<Real, 2 * RADIX> roots;
    Slots mirrored;

    trade<ToMirror>(slots, mirrored);
#pragma unroll
    for (int slot = 0; slot < SpectrumDeal::SLOTS; slot++) {
        const Point root = turn(root_of_unity<Real, 2 * POINTS>(SpectrumDeal::butterfly(slot)),
                                slot % RADIX, roots);
        const Point sum = op_add(slots[slot], op_conj(mirrored[slot]));
        const Point difference = op_subtract(slots[slot], op_conj(mirrored[slot]));
        const Point odd = rotate(difference, INVERSE ? times_i(op_conj(root)) : over_i(root));

        slots[slot] = INVERSE ? op_add(sum, odd) : scale(op_add(sum, odd), Real(0.5));
    }
}

/* Of 2·POINTS real values. The inverse ignores the parts that a real signal's spectrum lacks. */
template <bool INVERSE>
__forceinline__ void transform_real(Slots &slots)
{
    if constexpr (INVERSE) {
        slots[0].im = member() == 0 ? 0 : slots[0].im;
        slots[NYQUIST].im = 0;
        separate_halves<true>(slots);
        transform<true>(slots);
    } else {
        transform<false>(slots);
        slots[NYQUIST] = slots[0];
        separate_halves<false>(slots);
        slots[NYQUIST] = {slots[NYQUIST].re - slots[NYQUIST].im, 0};
    }
}
