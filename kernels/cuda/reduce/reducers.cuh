/* The running state of each kind of reduction over Item. REDUCER names one, and SKIP_NAN says
 * whether it ignores NaN. Each has:
 *   empty()               the state of no items
 *   add(value, position)  takes in an item that comes after all it has seen
 *   merge(other)          takes in another state
 *   result(ddof)          the answer, in the output's dtype
 * A kernel with several reductions includes this file once for each, in a namespace. */

using Value = decltype(widen(Item{}));
using Wide = Either<is_complex<Item>, complex128, Either<is_float<Item>, double, Item>>;

template <class T>
bool is_skipped(T value)
{
    return SKIP_NAN && op_isnan(value);
}

template <bool MULTIPLIES>
struct Fold {
    Wide total;

    static Fold empty()
    {
        return {cast<Wide>(int(MULTIPLIES))};
    }

    void add(Value value, int64)
    {
        if (!is_skipped(value))
            merge({cast<Wide>(value)});
    }

    void merge(const Fold &other)
    {
        total = MULTIPLIES ? op_multiply(total, other.total) : op_add(total, other.total);
    }

    Item result(double) const
    {
        return cast<Item>(total);
    }
};
using Sum = Fold<false>;
using Prod = Fold<true>;

/* As scalar_limit on the host. */
template <class T>
T limit(bool greatest)
{
    if constexpr (!is_exact<T>)
        return cast<T>(greatest ? infinity<float>() : -infinity<float>());
    else if constexpr (is_signed<T>)
        return T((greatest ? GREATEST_INT64 : ~GREATEST_INT64) >> (64 - 8 * sizeof(T)));
    else
        return T(greatest ? ~uint64(0) : 0);
}

template <bool GREATEST, bool LOCATES>
struct Extreme {
    Value best;
    Either<LOCATES, int64, int32> position; /* negative while empty; zero after, unless LOCATES */

    static Extreme empty()
    {
        return {limit<Value>(!GREATEST), -1};
    }

    /* NaN ranks above every number, or below if it is skipped. */
    static bool beats(Value a, Value b)
    {
        const bool no_better = GREATEST ? op_less_equal(a, b) : op_less_equal(b, a);

        return !no_better & !op_isnan(SKIP_NAN ? a : b);
    }

    void add(Value value, int64 at)
    {
        if (LOCATES && is_skipped(value))
            return;
        /* A real value that does not beat the limit is the limit. */
        if constexpr (!LOCATES && !SKIP_NAN && !is_complex<Value>) {
            best = beats(value, best) ? value : best;
            position = 0;
        } else if ((position < 0) | beats(value, best)) {
            best = value;
            position = LOCATES ? at : 0;
        }
    }

    void merge(const Extreme &other)
    {
        const bool wins = other.position < position ? !beats(best, other.best) /* first of a tie */
                                                    : beats(other.best, best);

        if (other.position >= 0 && (position < 0 || wins))
            *this = other;
    }

    auto result(double) const
    {
        if constexpr (LOCATES)
            return position;
        else
            return cast<Item>(best);
    }
};
using Min = Extreme<false, false>;
using Max = Extreme<true, false>;
using ArgMin = Extreme<false, true>;
using ArgMax = Extreme<true, true>;

/* Moments treat a complex value as a vector of two reals. */
inline double scale(double x, double factor)
{
    return x * factor;
}

inline double add_dot(double sum, double a, double b)
{
    return fma(a, b, sum);
}

inline double add_dot(double sum, complex128 a, complex128 b)
{
    return fma(a.re, b.re, fma(a.im, b.im, sum));
}

/* The moments are templates so that they are compiled only for the items that have them. */
template <class T>
struct Average {
    T total;
    double count;

    static Average empty()
    {
        return {};
    }

    void add(Value value, int64)
    {
        if (!is_skipped(value))
            merge({cast<T>(value), 1});
    }

    void merge(const Average &other)
    {
        total = op_add(total, other.total);
        count += other.count;
    }

    Item result(double) const
    {
        if constexpr (is_complex<T>)
            return cast<Item>(T{total.re / count, total.im / count});
        else
            return cast<Item>(total / count);
    }
};
using Mean = Average<Wide>;

/* Sums of deviations from an origin near the data: its first item, and after a merge its mean. */
template <class T>
struct Spread {
    T origin, sum;
    double squares, count;

    void add(T value)
    {
        if (count == 0)
            origin = value;
        const T deviation = op_subtract(value, origin);
        sum = op_add(sum, deviation);
        squares = add_dot(squares, deviation, deviation);
        count += 1;
    }

    void rescale(double factor)
    {
        origin = scale(origin, factor);
        sum = scale(sum, factor);
        squares = squares * factor * factor;
    }

    void move_origin(T to)
    {
        const T shift = op_subtract(origin, to), moved = op_add(sum, scale(shift, count));

        squares = add_dot(squares, shift, op_add(sum, moved));
        sum = moved;
        origin = to;
    }

    /* Chan's update, except that the sums keep whatever the new origin misses of the mean. That
     * lets an approximate division find it. */
    void merge(Spread other)
    {
        if (count == 0 || other.count == 0) {
            *this = count == 0 ? other : *this;
            return;
        }
        const T apart = scale(op_subtract(other.origin, origin), other.count);
        const double share = __fdividef(1, float(count + other.count));
        const T centre = op_add(origin, scale(op_add(op_add(sum, other.sum), apart), share));

        move_origin(centre);
        other.move_origin(centre);
        sum = op_add(sum, other.sum);
        squares += other.squares;
        count += other.count;
    }

    T mean() const
    {
        return op_add(origin, scale(sum, 1 / count));
    }

    double square(double ddof) const
    {
        const double about_mean = add_dot(squares, sum, scale(sum, -1 / count));
        const double no_freedom = SKIP_NAN ? not_a_number<double>() : 0;

        return greater(about_mean, 0.0) / (count > ddof ? count - ddof : no_freedom);
    }
};

template <class T>
struct Squares {
    double total;

    void add(T value)
    {
        total = add_dot(total, value, value);
    }

    void rescale(double factor)
    {
        total = total * factor * factor;
    }

    void merge(const Squares &other)
    {
        total += other.total;
    }

    double square(double) const
    {
        return total;
    }
};

template <bool TAKES_ROOT>
auto from_square(double square, double unit)
{
    return cast<Either<is_complex<Item>, decltype(op_real(Value{})), Item>>(
        TAKES_ROOT ? sqrt(square) * unit : square * unit * unit);
}

/* For items whose squares a double always holds. */
template <class Sums, bool TAKES_ROOT>
struct Unscaled {
    Sums sums;

    static Unscaled empty()
    {
        return {};
    }

    void add(Value value, int64)
    {
        if (!is_skipped(value))
            sums.add(cast<Wide>(value));
    }

    void merge(const Unscaled &other)
    {
        sums.merge(other.sums);
    }

    double unit() const
    {
        return 1;
    }

    auto result(double ddof) const
    {
        return from_square<TAKES_ROOT>(sums.square(ddof), unit());
    }
};

inline double largest_part(double x)
{
    return fabs(x);
}

/* Items are multiplied by 2^600, 1 or 2^-600: the greatest that keeps all so far below 2^300. That
 * is exact, except for what is too small to count. */
template <class Sums, bool TAKES_ROOT>
struct Scaled {
    Sums sums;
    double factor;

    static Scaled empty()
    {
        return {{}, 0x1p600};
    }

    void shrink()
    {
        sums.rescale(0x1p-600);
        factor *= 0x1p-600;
    }

    void add(Value value, int64)
    {
        if (is_skipped(value))
            return;
        while (largest_part(scale(value, factor)) >= 0x1p300 && factor >= 1)
            shrink();
        sums.add(scale(value, factor));
    }

    void merge(Scaled other)
    {
        for (int i = 0; i < 2 && factor != other.factor; i++)
            if (factor > other.factor)
                shrink();
            else
                other.shrink();
        sums.merge(other.sums);
    }

    double unit() const
    {
        return factor > 1 ? 0x1p-600 : factor < 1 ? 0x1p600 : 1;
    }

    auto result(double ddof) const
    {
        return from_square<TAKES_ROOT>(sums.square(ddof), unit());
    }
};

template <class Sums, bool TAKES_ROOT>
using OfSquares =
    Either<is_same<Value, Wide>, Scaled<Sums, TAKES_ROOT>, Unscaled<Sums, TAKES_ROOT>>;
using Var = OfSquares<Spread<Wide>, false>;
using Std = OfSquares<Spread<Wide>, true>;
using Norm = OfSquares<Squares<Wide>, true>;

template <class Deviation>
struct WithMean {
    Deviation deviation;

    static WithMean empty()
    {
        return {Deviation::empty()};
    }

    void add(Value value, int64 at)
    {
        deviation.add(value, at);
    }

    void merge(const WithMean &other)
    {
        deviation.merge(other.deviation);
    }

    complex128 result(double ddof) const
    {
        return {deviation.sums.mean() * deviation.unit(),
                sqrt(deviation.sums.square(ddof)) * deviation.unit()};
    }
};
using Moments = WithMean<Std>;

using Reducer = REDUCER;
using Result = decltype(Reducer::empty().result(0));
static_assert(sizeof(Reducer) <= REDUCER_MAX_BYTES);
