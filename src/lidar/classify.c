#include "kernels/classify/classify.h"
#include "lidar/neighbourhood.h"

typedef struct {
    hr_numbers_option preserve;
    double medium_vegetation, high_vegetation;
} options;

static const hr_option option_table[] = {
    {.name = "preserve",
     .help =
         "classes of the input that are kept as they are, such as [9, 17] for water and bridges",
     .kind = HR_OPTION_NUMBERS,
     .offset = offsetof(options, preserve),
     .least = 0,
     .most = UINT8_MAX,
     .most_items = HR_MOST_NUMBERS},
    {.name = "medium_vegetation",
     .help = "metres above the ground from which vegetation is medium",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, medium_vegetation),
     .initial = "0.5",
     .least = 0,
     .most = 200},
    {.name = "high_vegetation",
     .help = "metres above the ground from which vegetation is high",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, high_vegetation),
     .initial = "1.5",
     .least = 0,
     .most = 200},
    {0},
};

static const hr_field_spec writes[] = {
    {.name = "class",
     .type = HR_U8,
     .unit = "1",
     .meaning =
         "ASPRS code: 1 other, 2 ground, 3 to 5 low to high vegetation, 6 building, 7 noise"},
    {.name = "confidence",
     .type = HR_F32,
     .unit = "1",
     .meaning = "estimated chance, from 0 to 1, that the class is right"},
    {0},
};

static const char *const reads[] = {"position",          "ground", "height", "return_number",
                                    "number_of_returns", NULL};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    const options *chosen = given;
    if (chosen->high_vegetation < chosen->medium_vegetation)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "`high_vegetation` (%g) must not be below `medium_vegetation` (%g)",
                       chosen->high_vegetation, chosen->medium_vegetation);
    for (int i = 0; i < chosen->preserve.count; i++)
        if (chosen->preserve.at[i] != (int)chosen->preserve.at[i])
            return HR_FAIL(error, HR_BAD_USAGE, "`preserve` takes whole class codes, not %g",
                           chosen->preserve.at[i]);
    if (chosen->preserve.count > 0)
        hr_will_read(preparation, "source_class");
    hr_ignore_noise(preparation);
    return HR_OK;
}

static double reach(const void *given)
{
    (void)given;
    return HR_CLASSIFY_REACH;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    hr_classify_args args = {
        .positions = hr_call_field(call, "position"),
        .ground = hr_call_field(call, "ground"),
        .height = hr_call_field(call, "height"),
        .noise = hr_call_noise(call),
        .return_number = hr_call_field(call, "return_number"),
        .number_of_returns = hr_call_field(call, "number_of_returns"),
        .source_class = given->preserve.count > 0 ? hr_call_field(call, "source_class") : NULL,
        .rows = call->table->rows,
        .wanted_rows = call->wanted_rows,
        .medium_from = (float)given->medium_vegetation,
        .high_from = (float)given->high_vegetation,
        .classes = hr_call_field(call, "class"),
        .confidence = hr_call_field(call, "confidence"),
    };
    for (int i = 0; i < given->preserve.count; i++) {
        int code = (int)given->preserve.at[i];
        args.preserved[code / 64] |= (uint64_t)1 << code % 64;
    }
    return hr_classify(&call->exec, &args, error);
}

const hr_step hr_step_classify = {
    .name = "classify",
    .summary = "ASPRS classes: ground, three heights of vegetation, building, noise and other",
    .help = "Takes ground from `ground`, and noise from `denoise` if that came before. The rest is "
            "judged by its height, its shape, the pulses that pass through it and what surrounds "
            "it. It needs no colour or intensity, and uses return numbers where there are any. "
            "Cars, fences and wires are other (1). Preserved points have a confidence of 1, and "
            "change no other point's class.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"points", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = reads,
    .writes = writes,
    .prepare = prepare,
    .reach = reach,
    .widest_block = HR_WIDEST_INDEXED_BLOCK,
    .scratch_bytes_per_row = HR_CLASSIFY_SCRATCH_PER_ROW,
    .least_device_rows = 16384,
    .run = run,
};
