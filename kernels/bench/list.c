#include "kernels/bench/list.h"

const hr_kernel *const hr_kernels[] = {
    &hr_kernel_features,   &hr_kernel_denoise,   &hr_kernel_curvature,
    &hr_kernel_radiometry, &hr_kernel_neighbors, &hr_kernel_nearest,
    &hr_kernel_voxelize,   &hr_kernel_ground,    &hr_kernel_boxes,
    &hr_kernel_classify,   &hr_kernel_poisson,   &hr_kernel_flow,
    &hr_kernel_motion,     &hr_kernel_stereo,    &hr_kernel_rectify,
    &hr_kernel_stats,      &hr_kernel_colour,    &hr_kernel_demosaic,
    &hr_kernel_preprocess, &hr_kernel_drape,     &hr_kernel_graph,
    &hr_kernel_angle,      &hr_kernel_rms,       &hr_kernel_corners,
    &hr_kernel_match,      &hr_kernel_ransac,    NULL,
};
