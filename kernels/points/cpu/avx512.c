#ifdef __x86_64__
#define HR_LANES 16
#include "kernels/points/cpu/lanes.h"

#include "kernels/points/cpu/describe.h"
#include "kernels/points/cpu/path.h"
#include "kernels/points/cpu/roots.h"
#include "kernels/points/cpu/search.h"
#include "kernels/points/cpu/split.h"

const hr_points_path hr_points_avx512 = {HR_LANES,       split_points,  search_group,
                                         describe_batch, sum_distances, solve_each};
#endif
