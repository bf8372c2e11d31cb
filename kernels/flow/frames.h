/* What the kernels that compare consecutive frames share on the host. */
#pragma once

#include "kernels/avx2.h"
#include "kernels/pictures.h"

/* Refuses frames that differ in size, or are too large to index. There must be one at least. */
hr_status hr_check_frames(const hr_picture_view *pictures, hr_error *error);
