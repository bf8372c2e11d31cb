#pragma once

#include "tests/sim/sim.h"

inline thread_local int sim_open_ranges = 0;

inline int nvtxRangePushA(const char *)
{
    return sim_open_ranges++;
}

inline int nvtxRangePop()
{
    if (sim_open_ranges == 0)
        sim::misuse("an NVTX range was ended on a thread that has none open");
    return --sim_open_ranges;
}
