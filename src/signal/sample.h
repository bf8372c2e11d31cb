/* The keypoints of a sample: two mice on two days each, as DeepLabCut writes them. */
#pragma once

#include "base/sample_file.h"

void hr_add_sample_tracks(int seed, hr_sample_files *files);
