/* The bag of a sample: a stereo camera's way through a rendered hall. */
#pragma once

#include "base/pool.h"
#include "base/sample_file.h"

/* Adds the bag, its true poses, and robot.yaml, a job for it. */
void hr_add_sample_bag(int seed, hr_pool *pool, hr_sample_files *files);
