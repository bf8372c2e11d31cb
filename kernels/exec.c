#include "kernels/exec.h"

bool hr_isa_is_supported(hr_isa isa)
{
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == HR_ISA_AVX2)
        return avx2;
    if (isa == HR_ISA_AVX512)
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
#endif
    return isa == HR_ISA_PLAIN;
}

hr_isa hr_best_isa(void)
{
    if (hr_isa_is_supported(HR_ISA_AVX512))
        return HR_ISA_AVX512;
    return hr_isa_is_supported(HR_ISA_AVX2) ? HR_ISA_AVX2 : HR_ISA_PLAIN;
}

const char *hr_isa_name(hr_isa isa)
{
    static const char *const names[HR_ISA_COUNT] = {"plain", "avx2", "avx512"};
    return names[isa];
}
