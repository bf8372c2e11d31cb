/* H.264 and HEVC packets, which are runs of NAL units. */
#pragma once

#include "formats/video/syntax.h"

typedef struct hr_nal_state hr_nal_state;

/* NULL if this FFmpeg has no parser for the codec. */
hr_nal_state *hr_nal_open(const AVCodecParameters *codec);
void hr_nal_close(hr_nal_state *state); /* accepts NULL */

/* As hr_syntax_inspect and hr_syntax_setup. */
hr_packet_facts hr_nal_inspect(hr_nal_state *state, const AVPacket *packet);
hr_bytes hr_nal_setup(const hr_nal_state *state);

/* The byte after the next 00 00 01, or NULL if there is none before `end`. */
const uint8_t *hr_after_start_code(const uint8_t *from, const uint8_t *end);
