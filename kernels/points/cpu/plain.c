/* No intrinsics: the compiler uses what every processor of the target has, such as NEON. */
#define HR_PORTABLE_LANES
#ifndef HR_LANES /* a test sets 16, to run that width on any processor */
#define HR_LANES 4
#endif
#include "kernels/points/cpu/lanes.h"

#include "kernels/points/cpu/describe.h"
#include "kernels/points/cpu/path.h"
#include "kernels/points/cpu/roots.h"
#include "kernels/points/cpu/search.h"
#include "kernels/points/cpu/split.h"

const hr_points_path hr_points_plain = {HR_LANES,       split_points,  search_group,
                                        describe_batch, sum_distances, solve_each};
