/* The network of one round: bytes in, one hidden layer, and the chances of three kinds out. */
#pragma once

#include <stdint.h>

#include "kernels/inline.h"

enum { HR_CLUES = 44, HR_CONTEXT = 22, HR_INPUTS = HR_CLUES + HR_CONTEXT };
enum { HR_HIDDEN = 32, HR_ROUNDS = 3 };
enum { HR_KIND_BUILDING, HR_KIND_PLANT, HR_KIND_OTHER, HR_KINDS };

typedef struct __attribute__((aligned(16))) {
    float hidden[HR_INPUTS][HR_HIDDEN];
    float hidden_bias[HR_HIDDEN];
    float output[HR_HIDDEN][HR_KINDS];
    float output_bias[HR_KINDS];
} hr_network;

/* In weights.c, which bench/classifier/fit.py writes. */
extern const hr_network hr_fitted_networks[HR_ROUNDS];

typedef struct {
    float of[HR_KINDS];
} hr_vote;

/* Near e^x for x ≤ 0, as (1 + x / 256)^256. */
HR_INLINE float hr_decay(float x)
{
    float power = 1 + (x < -20 ? -20 : x) * (1.0F / 256);
    for (int i = 0; i < 8; i++)
        power *= power;
    return power;
}

/* Uses the first `count` inputs. Each hidden unit has its own sum, so vectors change no bit. */
HR_INLINE hr_vote hr_network_vote(const hr_network *network, const uint8_t *inputs, int count)
{
    /* Converted in the loop below, each would be converted for every unit. */
    float values[HR_INPUTS], units[HR_HIDDEN];
    for (int i = 0; i < count; i++)
        values[i] = inputs[i];
    for (int unit = 0; unit < HR_HIDDEN; unit++)
        units[unit] = network->hidden_bias[unit];
    for (int i = 0; i < count; i++)
        for (int unit = 0; unit < HR_HIDDEN; unit++)
            units[unit] += values[i] * network->hidden[i][unit];

    hr_vote vote;
    for (int kind = 0; kind < HR_KINDS; kind++)
        vote.of[kind] = network->output_bias[kind];
    for (int unit = 0; unit < HR_HIDDEN; unit++)
        units[unit] = units[unit] > 0 ? units[unit] : 0;
    for (int unit = 0; unit < HR_HIDDEN; unit++)
        for (int kind = 0; kind < HR_KINDS; kind++)
            vote.of[kind] += units[unit] * network->output[unit][kind];

    float top = vote.of[0], total = 0;
    for (int kind = 1; kind < HR_KINDS; kind++)
        top = vote.of[kind] > top ? vote.of[kind] : top;
    for (int kind = 0; kind < HR_KINDS; kind++) {
        vote.of[kind] = hr_decay(vote.of[kind] - top);
        total += vote.of[kind];
    }
    for (int kind = 0; kind < HR_KINDS; kind++)
        vote.of[kind] /= total;
    return vote;
}
