/* A recording is cut into segments, which any ranks decode and run the picture steps over. What
 * they give is stored in parts, so a kill loses only the open ones. A step that needs the frame
 * before gets it for a segment's first frame in a small task of its own, the seam. Once all parts
 * are there, one rank finishes the recording: it runs the remaining steps over the stored columns
 * and writes the result. The small columns stay stored, so that those steps can change without any
 * decoding. */
#pragma once

#include "run/coordinator/coordinator.h"

/* Brings every recording up to date, and returns whether none is left to do. */
bool hr_run_recordings(hr_coordinator *self);
