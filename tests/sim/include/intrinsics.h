/* CUDA's vector types and device functions. Float atomics and the approximate functions are left
 * out on purpose: their results would not be the same bits everywhere. */
#pragma once
#pragma GCC system_header

#define SIM_VECTORS(name, T)                                                                       \
    struct alignas(2 * sizeof(T)) name##2                                                          \
    {                                                                                              \
        T x, y;                                                                                    \
    };                                                                                             \
    struct name##3                                                                                 \
    {                                                                                              \
        T x, y, z;                                                                                 \
    };                                                                                             \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4                                     \
    {                                                                                              \
        T x, y, z, w;                                                                              \
    };                                                                                             \
    inline name##2 make_##name##2(T x, T y)                                                        \
    {                                                                                              \
        return {x, y};                                                                             \
    }                                                                                              \
    inline name##3 make_##name##3(T x, T y, T z)                                                   \
    {                                                                                              \
        return {x, y, z};                                                                          \
    }                                                                                              \
    inline name##4 make_##name##4(T x, T y, T z, T w)                                              \
    {                                                                                              \
        return {x, y, z, w};                                                                       \
    }

SIM_VECTORS(uchar, unsigned char)
SIM_VECTORS(short, short)
SIM_VECTORS(ushort, unsigned short)
SIM_VECTORS(int, int)
SIM_VECTORS(uint, unsigned)
SIM_VECTORS(longlong, long long)
SIM_VECTORS(ulonglong, unsigned long long)
SIM_VECTORS(float, float)
SIM_VECTORS(double, double)

namespace sim
{

template <typename To, typename From>
To bits_as(From from)
{
    To to = {};
    __builtin_memcpy(&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
    return to;
}

/* `source` counts from the start of the lane's group; outside it, the lane keeps its value. */
template <typename T>
T shuffle(unsigned mask, T value, int width, long source)
{
    static_assert(std::is_arithmetic_v<T>, "only numbers can be shuffled");
    if (width < 1 || width > 32 || (width & (width - 1)))
        misuse("a shuffle's width is %d, not a power of two up to 32", width);
    long first = lane() & ~(width - 1);
    unsigned from = source < -first || source >= width ? lane() : first + source;
    return bits_as<T>(meet_warp(warp_op::shuffle, mask, bits_as<int64_t>(value), from));
}

inline long lane_in(int width)
{
    return lane() & (width - 1);
}

template <typename T, typename Change>
__attribute__((no_sanitize("thread"), noinline)) T atomically(T *address, T operand, Change change)
{
    static_assert(std::is_integral_v<T> && sizeof(T) >= 4,
                  "atomics are for 32- and 64-bit integers");
    touch(address, sizeof(T), use::atomic);
    T old = *address;
    *address = change(old, operand);
    return old;
}

template <typename T>
using same = std::common_type_t<T>;

} // namespace sim

/* Barriers. Threads take turns, so a fence has nothing to do. */

inline void __syncthreads(int line = __builtin_LINE())
{
    sim::sync_block(false, line);
}
inline int __syncthreads_count(int vote, int line = __builtin_LINE())
{
    return sim::sync_block(vote, line).yes;
}
inline int __syncthreads_or(int vote, int line = __builtin_LINE())
{
    return sim::sync_block(vote, line).yes > 0;
}
inline int __syncthreads_and(int vote, int line = __builtin_LINE())
{
    return sim::sync_block(!vote, line).yes == 0;
}
inline void __syncwarp(unsigned mask = ~0U)
{
    sim::meet_warp(sim::warp_op::sync, mask, 0);
}
inline void __threadfence()
{
}
inline void __threadfence_block()
{
}

/* Warps. Lanes need never be converged, so each is active alone. */

inline unsigned __activemask()
{
    return 1U << sim::lane();
}
inline unsigned __ballot_sync(unsigned mask, int vote)
{
    return sim::meet_warp(sim::warp_op::ballot, mask, vote);
}
inline int __any_sync(unsigned mask, int vote)
{
    return __ballot_sync(mask, vote) != 0;
}
inline int __all_sync(unsigned mask, int vote)
{
    return __ballot_sync(mask, !vote) == 0;
}

template <typename T>
unsigned __match_any_sync(unsigned mask, T value)
{
    return sim::meet_warp(sim::warp_op::match, mask, sim::bits_as<int64_t>(value));
}

template <typename T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32)
{
    return sim::shuffle(mask, value, width, source & (width - 1));
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32)
{
    long source = sim::lane_in(width) - delta % 32;
    return sim::shuffle(mask, value, width, source < 0 ? width : source);
}

template <typename T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32)
{
    return sim::shuffle(mask, value, width, sim::lane_in(width) + delta % 32);
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32)
{
    long first = sim::lane() - sim::lane_in(width);
    return sim::shuffle(mask, value, width, (sim::lane() ^ (flip & 31)) - first);
}

#define SIM_REDUCTION(name, op, T)                                                                 \
    inline T __reduce_##name##_sync(unsigned mask, T value)                                        \
    {                                                                                              \
        return (T)sim::meet_warp(sim::warp_op::op, mask, value);                                   \
    }

SIM_REDUCTION(add, add, int)
SIM_REDUCTION(add, add, unsigned)
SIM_REDUCTION(min, min, int)
SIM_REDUCTION(min, min, unsigned)
SIM_REDUCTION(max, max, int)
SIM_REDUCTION(max, max, unsigned)
SIM_REDUCTION(and, bit_and, unsigned)
SIM_REDUCTION(or, bit_or, unsigned)
SIM_REDUCTION(xor, bit_xor, unsigned)

/* Atomics. */

#define SIM_ATOMIC(name, result)                                                                   \
    template <typename T>                                                                          \
    T atomic##name(T *address, sim::same<T> operand)                                               \
    {                                                                                              \
        return sim::atomically(address, operand, [](T a, T b) -> T { return result; });            \
    }

SIM_ATOMIC(Add, std::make_unsigned_t<T>(a) + b)
SIM_ATOMIC(Sub, std::make_unsigned_t<T>(a) - b)
SIM_ATOMIC(Min, b < a ? b : a)
SIM_ATOMIC(Max, b > a ? b : a)
SIM_ATOMIC(And, a &b)
SIM_ATOMIC(Or, a | b)
SIM_ATOMIC(Xor, a ^ b)
SIM_ATOMIC(Exch, b)

template <typename T>
T atomicCAS(T *address, sim::same<T> expected, sim::same<T> value)
{
    return sim::atomically(address, value, [expected](T a, T b) { return a == expected ? b : a; });
}

/* Arithmetic. */

template <typename T>
T __ldg(const T *address)
{
    return *address;
}

template <typename A, typename B, typename T = decltype(A() + B())>
T min(A a, B b)
{
    if constexpr (std::is_floating_point_v<T>)
        return fmin((T)a, (T)b);
    return (T)b < (T)a ? b : a;
}

template <typename A, typename B, typename T = decltype(A() + B())>
T max(A a, B b)
{
    if constexpr (std::is_floating_point_v<T>)
        return fmax((T)a, (T)b);
    return (T)b > (T)a ? b : a;
}

inline int __popc(unsigned x)
{
    return __builtin_popcount(x);
}
inline int __popcll(unsigned long long x)
{
    return __builtin_popcountll(x);
}
inline int __ffs(int x)
{
    return __builtin_ffs(x);
}
inline int __ffsll(long long x)
{
    return __builtin_ffsll(x);
}
inline int __clz(int x)
{
    return x ? __builtin_clz(x) : 32;
}
inline int __clzll(long long x)
{
    return x ? __builtin_clzll(x) : 64;
}
inline unsigned __umulhi(unsigned a, unsigned b)
{
    return (uint64_t)a * b >> 32;
}
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b)
{
    return (unsigned __int128)a * b >> 64;
}
inline long long __mul64hi(long long a, long long b)
{
    return (__int128)a * b >> 64;
}

inline unsigned __brev(unsigned x)
{
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++)
        reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}

inline int __float_as_int(float x)
{
    return sim::bits_as<int>(x);
}
inline unsigned __float_as_uint(float x)
{
    return sim::bits_as<unsigned>(x);
}
inline float __int_as_float(int x)
{
    return sim::bits_as<float>(x);
}
inline float __uint_as_float(unsigned x)
{
    return sim::bits_as<float>(x);
}
inline long long __double_as_longlong(double x)
{
    return sim::bits_as<long long>(x);
}
inline double __longlong_as_double(long long x)
{
    return sim::bits_as<double>(x);
}
