/* The network of one round: bytes in, one hidden layer, and the chances of three kinds out. */
#pragma once

#include <stdint.h>
#include <string.h>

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

/* Hidden units side by side. Each has its own sum, so the width changes no bit. Left to itself, the
 * C compiler vectorises along the inputs, which is three times as slow. */
#ifdef __cplusplus
typedef float hr_units;
#else
typedef float hr_units __attribute__((vector_size(16)));
#endif

HR_INLINE void hr_sum_hidden(const hr_network *network, const uint8_t *inputs, int count,
                             float *units)
{
    hr_units sums[HR_HIDDEN * sizeof(float) / sizeof(hr_units)];
    memcpy(sums, network->hidden_bias, sizeof sums);
    for (int i = 0; i < count; i++) {
        const hr_units *weights = (const hr_units *)network->hidden[i];
        for (unsigned group = 0; group < sizeof sums / sizeof sums[0]; group++)
            sums[group] += (float)inputs[i] * weights[group];
    }
    memcpy(units, sums, sizeof sums);
}

/* Uses the first `count` inputs. */
HR_INLINE hr_vote hr_network_vote(const hr_network *network, const uint8_t *inputs, int count)
{
    float units[HR_HIDDEN];
    hr_sum_hidden(network, inputs, count, units);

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
