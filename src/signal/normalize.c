#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/text_output.h"
#include "signal/signal_step.h"

enum { OUTSIDE_MARKED, OUTSIDE_NAN };
enum { GROUP_PIPELINE, GROUP_FOLDER };

typedef struct {
    char *of, *as;
    double min, max;
    int outside, group;
    hr_numbers_option valid;
} options;

static const hr_option option_table[] = {
    HR_OF_OPTION,
    {.name = "min",
     .help = "the value that gives 0; by default the least in the group",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, min),
     .nan_unless_given = true},
    {.name = "max",
     .help = "the value that gives 100; by default the greatest in the group",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, max),
     .nan_unless_given = true},
    {.name = "outside",
     .help = "values beyond the range give -1 and 101, or NaN",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, outside),
     .initial = "mark",
     .choices = (const char *const[]){"mark", "nan", NULL},
     .synonyms = (const char *const[]){".nan", "nan", NULL}},
    {.name = "group",
     .help = "the inputs that share a range",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, group),
     .initial = "pipeline",
     .choices = (const char *const[]){"pipeline", "folder", NULL}},
    {.name = "valid",
     .help = "[low, high]: only values within it, ends included, can set the range",
     .kind = HR_OPTION_NUMBERS,
     .offset = offsetof(options, valid),
     .fewest_items = 2,
     .most_items = 2},
    HR_AS_OPTION("normalize"),
    {0},
};

static const hr_field_spec writes[] = {
    {"normalize", HR_F64, .unit = "%", .meaning = "place within a range, from 0 to 100"},
    {0},
};

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    const options *given = prepared;
    if (given->min > given->max)
        return HR_FAIL(error, HR_BAD_USAGE, "'min' is %g, which is above 'max', %g", given->min,
                       given->max);
    if (given->valid.at[0] > given->valid.at[1])
        return HR_FAIL(error, HR_BAD_USAGE, "'valid' is [low, high], but %g is above %g",
                       given->valid.at[0], given->valid.at[1]);
    if (isnan(given->min) || isnan(given->max)) {
        preparation->scope = HR_SCOPE_PIPELINE;
        preparation->by_folder = given->group == GROUP_FOLDER;
    }
    hr_will_write_as(preparation, writes, given->as);
    return hr_will_read_signal(preparation, given->of, error);
}

static hr_range with_given_ends(const options *given, hr_range found)
{
    return (hr_range){isnan(given->min) ? found.least : given->min,
                      isnan(given->max) ? found.greatest : given->max};
}

/* A summary is just the range that would be used, so an input that does not move it changes no
 * other result's key. */
static hr_status summarise(const hr_step_call *call, hr_bytes *summary, hr_error *error)
{
    const options *given = call->options;
    hr_range valid = {-DBL_MAX, DBL_MAX}, found;
    if (given->valid.count > 0)
        valid = (hr_range){given->valid.at[0], given->valid.at[1]};
    HR_TRY(hr_signal_range(&call->exec, hr_call_signal(call, given->of), hr_call_rows(call), valid,
                           &found, error));
    if (found.least <= found.greatest) {
        found = with_given_ends(given, found);
        HR_PUT(summary, found);
    }
    return HR_OK;
}

static hr_range range_in(const hr_bytes *summary)
{
    hr_range range = {NAN, NAN};
    if (summary && summary->count == sizeof range)
        memcpy(&range, summary->items, sizeof range);
    return range;
}

static hr_status merge(hr_bytes *total, const hr_bytes *summary, hr_error *error)
{
    if (summary->count == 0)
        return HR_OK;
    if (summary->count != sizeof(hr_range))
        return HR_FAIL(error, HR_BAD_INPUT, "a stored range is damaged");
    hr_range before = range_in(total), added = range_in(summary);
    hr_range both = {fmin(before.least, added.least), fmax(before.greatest, added.greatest)};
    total->count = 0;
    HR_PUT(total, both);
    return HR_OK;
}

static void describe(const void *prepared, const hr_bytes *outcome, hr_attributes *attributes)
{
    const options *given = prepared;
    hr_range range = with_given_ends(given, range_in(outcome));
    hr_bytes text = {0};
    hr_put_double(&text, range.least);
    hr_put_words(&text, " ");
    hr_put_double(&text, range.greatest);
    hr_put_text(&text, "");
    char *name = hr_format("%s_range", given->as);
    hr_attributes_add(attributes, name, (const char *)text.items);
    free(name);
    free(text.items);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    bool marks = given->outside == OUTSIDE_MARKED;
    hr_formula formula = {HR_FORMULA_PERCENTAGE, .operands = 1,
                          .of = {hr_call_signal(call, given->of)},
                          .scale = {with_given_ends(given, range_in(call->outcome)),
                                    marks ? -1 : NAN, marks ? 101 : NAN}};
    return hr_signal_formula(&call->exec, &formula, hr_call_rows(call),
                             hr_call_field(call, given->as), error);
}

const hr_step hr_step_normalize = {
    .name = "normalize",
    .summary = "a signal as a percentage of a given or a shared range",
    .help = "Gives 100 (v - min) / (max - min), 101 above the range and -1 below it, and 0 if the "
            "range has no width. An end that is not given is found among the finite values of all "
            "inputs, or of each folder's; an input that moves it updates the others' results. A "
            "result's attribute `<as>_range` has the two ends.",
    .version = 1,
    HR_SIGNAL_STEP,
    .writes = writes,
    .prepare = prepare,
    .run = run,
    .summarise = summarise,
    .merge = merge,
    .describe = describe,
};
