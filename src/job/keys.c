#include "job/keys.h"

#include "job/options.h"

#define SETTING(key, of_kind)                                                                      \
    .name = #key, .kind = HR_OPTION_##of_kind, .offset = offsetof(hr_settings, key)
#define PIPELINE_KEY(key, of_kind)                                                                 \
    .name = #key, .kind = HR_OPTION_##of_kind, .offset = offsetof(hr_pipeline_values, key)
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define SYNONYMS(...) .synonyms = ((const char *const[]){__VA_ARGS__, NULL})

enum { LONGEST_TIME = 1000 * 86400 };
enum { PRESET_NONE, PRESET_FAST, PRESET_LOW_MEMORY };

static const struct {
    int preset;
    const char *key, *value;
} preset_defaults[] = {
    {PRESET_FAST, "memory_fraction", "0.9"},       {PRESET_FAST, "streams", "4"},
    {PRESET_LOW_MEMORY, "memory_fraction", "0.4"}, {PRESET_LOW_MEMORY, "streams", "1"},
    {PRESET_LOW_MEMORY, "pin_memory", "false"},    {PRESET_LOW_MEMORY, "batch", "1000000"},
};

const hr_option hr_setting_keys[] = {
    {SETTING(output, PATH), .help = "The folder for results. Required."},
    {SETTING(scratch, PATH), .help = "A folder for temporary data; by default in the output."},
    {SETTING(device, CHOICE), .initial = "auto", CHOICES("auto", "cuda", "cpu"),
     SYNONYMS("gpu", "cuda"), .help = "Where steps run. `cuda` fails without a GPU."},
    {SETTING(threads, INTEGER), .initial = "auto", .least = 1, .most = 4096,
     .word_for_zero = "auto", .help = "Threads per rank; `auto` shares out the node's cores."},
    {SETTING(memory, SIZE), .initial = "auto", .least = 1 << 20, .most = INFINITY,
     .word_for_zero = "auto", .help = "Host memory per rank; `auto` shares out the node's."},
    {SETTING(simd, CHOICE), .initial = "auto", CHOICES("auto", "plain", "avx2", "avx512"),
     .help = "The CPU's vector instructions; `auto` takes the best that it has."},
    {SETTING(time_limit, SECONDS), .initial = "auto", .least = 0.001, .most = LONGEST_TIME,
     .word_for_zero = "auto", .help = "Stop cleanly after this long; `auto` takes Slurm's limit."},
    {SETTING(unit_timeout, SECONDS), .initial = "1h", .least = 0.001, .most = LONGEST_TIME,
     .help = "Work on one unit counts as hung after this long."},
    {SETTING(transport, CHOICE), .initial = "auto", CHOICES("auto", "mpi"),
     .help = "How ranks exchange halos; `auto` takes NCCL between distinct GPUs."},
    {SETTING(exchange_timeout, SECONDS), .initial = "60s", .least = 0.001, .most = LONGEST_TIME,
     .help = "A transfer is abandoned after this long, and the neighbour's file read."},
    {SETTING(memory_fraction, NUMBER), .initial = "0.8", .least = 0.001, .most = 1,
     .help = "The share of the GPU's free memory to use."},
    {SETTING(pin_memory, FLAG), .initial = "true",
     .help = "Copy to and from the GPU through page-locked memory."},
    {SETTING(streams, INTEGER), .initial = "3", .least = 1, .most = 16,
     .help = "GPU streams, so that copies overlap kernels."},
    {SETTING(batch, INTEGER), .initial = "auto", .least = 1, .most = 2e9, .word_for_zero = "auto",
     .help = "Points in a block on the GPU, or pictures in a batch; `auto` goes by free memory."},
    {SETTING(fallback_to_cpu, FLAG), .initial = "true",
     .help = "Run on the CPU, with a warning, what does not fit on the GPU."},
    {SETTING(preset, CHOICE), .initial = "none", CHOICES("none", "fast", "low-memory"),
     SYNONYMS("low_memory", "low-memory"),
     .help = "Other defaults for the GPU's settings. A key that is given still wins."},
    {0},
};

const hr_option hr_plugin_keys[] = {
    {.name = "plugins", .kind = HR_OPTION_NODE, .help = "Shared libraries that define more steps."},
    {0},
};

const hr_option hr_pipeline_keys[] = {
    {PIPELINE_KEY(steps, NODE), .help = "The steps, in order, each a name or `name: {options}`."},
    {PIPELINE_KEY(export, NODE), .help = "Other formats to write with each result."},
    {PIPELINE_KEY(root, PATH), .help = "The folder below which an input's path is its name."},
    {0},
};

const hr_option hr_shared_keys[] = {
    {PIPELINE_KEY(keep, NODE), .help = "The fields to store, or `all`."},
    {PIPELINE_KEY(only, NODE),
     .help = "The inputs to process: patterns, or `[xmin, ymin, xmax, ymax]`."},
    {PIPELINE_KEY(settle, SECONDS), .initial = "0", .most = LONGEST_TIME,
     .help = "Leave alone files that changed less than this long ago."},
    {PIPELINE_KEY(dtype, CHOICE), .initial = "float32", CHOICES("float32", "float16"),
     .help = "How float32 fields are stored."},
    {PIPELINE_KEY(compression, CHOICE), .initial = "none", CHOICES("none", "deflate"),
     SYNONYMS("gzip", "deflate"), .help = "How results are compressed."},
    {0},
};

hr_status hr_read_settings(const hr_node *document, const char *folder, hr_settings *settings,
                           hr_error *error)
{
    HR_TRY(hr_options_start(hr_setting_keys, settings, error));
    HR_TRY(hr_options_read(hr_setting_keys, document, folder, settings, error));
    for (size_t i = 0; i < HR_COUNT_OF(preset_defaults); i++) {
        const char *key = preset_defaults[i].key;
        const hr_node *given = hr_node_find(document, key);
        if (preset_defaults[i].preset == settings->preset &&
            (!given || given->kind == HR_NODE_NULL))
            HR_TRY(hr_option_set(hr_option_find(hr_setting_keys, key), preset_defaults[i].value,
                                 settings, error));
    }
    return HR_OK;
}
