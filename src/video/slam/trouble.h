/* Telling the user why a recording was not tracked, or why its poses may be wrong. */
#pragma once

#include "video/slam/trail.h"

/* For a trail whose poses have been found. */
void hr_warn_of_trouble(const char *name, const hr_trail *trail);
