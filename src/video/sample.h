/* The pictures of a sample: a video with known motion and one loud moment, and a few images. */
#pragma once

#include "base/sample_file.h"

/* Adds those, the truth about the video, and mixed.yaml, a job for them and the tiles in tiles/. */
void hr_add_sample_pictures(int seed, hr_sample_files *files);
