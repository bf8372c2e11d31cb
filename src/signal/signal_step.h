/* What the signal steps share: naming their operands and their result, and calling the kernels. */
#pragma once

#include "job/step.h"
#include "kernels/signals/signals.h"

/* A column of /frames or, where the name is empty, a constant. */
typedef struct {
    char name[HR_MAX_NAME];
    double constant;
} hr_operand;

/* Options, for a struct named `options` that has members of these names. */
#define HR_AS_OPTION(step)                                                                         \
    {                                                                                              \
        .name = "as", .help = "the column that it writes", .kind = HR_OPTION_TEXT,                 \
        .offset = offsetof(options, as), .initial = (step)                                         \
    }

#define HR_OF_OPTION                                                                               \
    {                                                                                              \
        .name = "of", .help = "the signal: any column of /frames with one number a row",           \
        .kind = HR_OPTION_TEXT, .offset = offsetof(options, of), .required = true                  \
    }

#define HR_POINT_OPTION(member, text)                                                              \
    {                                                                                              \
        .name = #member, .help = text ": a body part, or a fixed [x, y]", .kind = HR_OPTION_WORDS, \
        .offset = offsetof(options, member), .fewest_items = 1, .most_items = 2, .required = true  \
    }

/* Members of a descriptor, beside `options` and `option_table`. Below `least_device_rows`, copying
 * to the device and launching take longer than the CPU does. */
#define HR_SIGNAL_STEP HR_SIGNAL_STEP_WITH(option_table)
#define HR_SIGNAL_STEP_WITH(table)                                                                 \
    .tables = (const char *const[]){"frames", NULL}, .repeatable = true, .options = (table),       \
    .options_size = sizeof(options), .reads = (const char *const[]){NULL},                         \
    .least_device_rows = 1 << 16

/* Refuses a field that has not one number a row. */
hr_status hr_will_read_signal(hr_preparation *preparation, const char *name, hr_error *error);

/* The word is a number, or else a signal's name. */
hr_status hr_will_read_operand(hr_preparation *preparation, const char *word, hr_operand *operand,
                               hr_error *error);

/* The words are a body part, or an operand for each of x and y. `key` is their option's. */
hr_status hr_will_read_point(hr_preparation *preparation, const char *key, const hr_strings *words,
                             hr_operand xy[2], hr_error *error);

/* `like`, under that name. */
void hr_will_write_as(hr_preparation *preparation, const hr_field_spec *like, const char *name);

/* The unit of a field before the step, or `otherwise`. */
const char *hr_unit_of(const hr_preparation *preparation, const char *name, const char *otherwise);

hr_signal hr_call_signal(const hr_step_call *call, const char *name);
hr_signal_rows hr_call_rows(const hr_step_call *call);

/* Fills in the formula's `operands` signals, and writes the field `as`. */
hr_status hr_call_formula(const hr_step_call *call, hr_formula formula, const hr_operand *operands,
                          const char *as, hr_error *error);
