/* One camera with too little of a map in view: it is taken to turn on the spot, until it shows the
 * parallax to start one. */
#pragma once

#include "video/slam/window.h"

/* The frame comes riding on the last node at a guess. It may be left lost or unsure. */
hr_status hr_turn_or_start(hr_window *window, size_t row, hr_error *error);
