/* Checking a .cu file's accesses also turns the atomics of its host code into calls. These just do
 * them, in the strongest order. */
#include <atomic>
#include <cstdint>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names */
#define SIM_UPDATE(bits, name)                                                                     \
    auto sim_atomic##bits##_##name(std::atomic<uint##bits##_t> *at, uint##bits##_t value)          \
        ->decltype(at->name(value))                                                                \
    {                                                                                              \
        return at->name(value);                                                                    \
    }

#define SIM_COMPARE(bits, name)                                                                    \
    int sim_atomic##bits##_##name(std::atomic<uint##bits##_t> *at, uint##bits##_t *expected,       \
                                  uint##bits##_t value)                                            \
    {                                                                                              \
        return at->name(*expected, value);                                                         \
    }

#define SIM_ATOMICS(bits)                                                                          \
    uint##bits##_t sim_atomic##bits##_load(const std::atomic<uint##bits##_t> *at)                  \
    {                                                                                              \
        return at->load();                                                                         \
    }                                                                                              \
    SIM_UPDATE(bits, store)                                                                        \
    SIM_UPDATE(bits, exchange)                                                                     \
    SIM_UPDATE(bits, fetch_add)                                                                    \
    SIM_UPDATE(bits, fetch_sub)                                                                    \
    SIM_UPDATE(bits, fetch_or)                                                                     \
    SIM_COMPARE(bits, compare_exchange_strong)                                                     \
    SIM_COMPARE(bits, compare_exchange_weak)
/* NOLINTEND(bugprone-macro-parentheses) */

extern "C" {

SIM_ATOMICS(8)
SIM_ATOMICS(32)
SIM_ATOMICS(64)

void sim_ignore()
{
}
}
