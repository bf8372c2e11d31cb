/* The options that every step with a model has. */
#pragma once

#include "job/option.h"

typedef struct {
    char *path;
    int preset; /* an hr_preset plus 1, or 0 for the model's own */
    char *config;
    hr_numbers_option size;
    int batch, warmup;
    int precision, provider;
    bool strict;
    char *engine_cache, *runtime;
} hr_model_options;

extern const char *const hr_model_presets[], *const hr_model_precisions[],
                                                 *const hr_model_precision_synonyms[],
                                                     *const hr_model_providers[],
                                                         *const hr_model_warmup_synonyms[];

/* Entries of an option table, for a struct that starts with an hr_model_options. */
/* clang-format off */
#define HR_MODEL_OPTION                                                                            \
    {.name = "model",                                                                              \
     .help = "an .onnx file, or a Hugging Face model folder that has one",                         \
     .kind = HR_OPTION_PATH,                                                                       \
     .offset = offsetof(hr_model_options, path),                                                   \
     .required = true}

#define HR_OTHER_MODEL_OPTIONS                                                                     \
    {.name = "preset",                                                                             \
     .help = "preprocessing in place of the model's own",                                          \
     .kind = HR_OPTION_CHOICE,                                                                     \
     .offset = offsetof(hr_model_options, preset),                                                 \
     .initial = "auto",                                                                            \
     .choices = hr_model_presets},                                                                 \
    {.name = "config",                                                                             \
     .help = "a preprocessor_config.json in place of the model's own",                             \
     .kind = HR_OPTION_PATH,                                                                       \
     .offset = offsetof(hr_model_options, config)},                                                \
    {.name = "size",                                                                               \
     .help = "the input's side, or [height, width], for a model that takes any",                   \
     .kind = HR_OPTION_NUMBERS,                                                                    \
     .offset = offsetof(hr_model_options, size),                                                   \
     .least = 1,                                                                                   \
     .most = 16384,                                                                                \
     .fewest_items = 1,                                                                            \
     .most_items = 2},                                                                             \
    {.name = "precision",                                                                          \
     .help = "on a GPU; `auto` is fp16 with TensorRT, and else the model's own",                   \
     .kind = HR_OPTION_CHOICE,                                                                     \
     .offset = offsetof(hr_model_options, precision),                                              \
     .initial = "auto",                                                                            \
     .choices = hr_model_precisions,                                                               \
     .synonyms = hr_model_precision_synonyms},                                                     \
    {.name = "batch",                                                                              \
     .help = "pictures at once: in one pass on a GPU, and side by side on CPU threads",            \
     .kind = HR_OPTION_INTEGER,                                                                    \
     .offset = offsetof(hr_model_options, batch),                                                  \
     .initial = "8",                                                                               \
     .least = 1,                                                                                   \
     .most = 1024,                                                                                 \
     .changes_no_result = true},                                                                   \
    {.name = "warmup",                                                                             \
     .help = "passes over blank pictures before the first real one",                               \
     .kind = HR_OPTION_INTEGER,                                                                    \
     .offset = offsetof(hr_model_options, warmup),                                                 \
     .initial = "0",                                                                               \
     .most = 1000,                                                                                 \
     .synonyms = hr_model_warmup_synonyms,                                                         \
     .changes_no_result = true},                                                                   \
    {.name = "provider",                                                                           \
     .help = "what runs the model; `auto` is the first of the others that can",                    \
     .kind = HR_OPTION_CHOICE,                                                                     \
     .offset = offsetof(hr_model_options, provider),                                               \
     .initial = "auto",                                                                            \
     .choices = hr_model_providers,                                                                \
     .changes_no_result = true},                                                                   \
    {.name = "strict",                                                                             \
     .help = "on a GPU, stop rather than run any operator of the model on the CPU",                \
     .kind = HR_OPTION_FLAG,                                                                       \
     .offset = offsetof(hr_model_options, strict),                                                 \
     .initial = "false",                                                                           \
     .changes_no_result = true},                                                                   \
    {.name = "engine_cache",                                                                       \
     .help = "a folder for TensorRT's engines; by default ~/.cache/harrow/engines",                \
     .kind = HR_OPTION_PATH,                                                                       \
     .offset = offsetof(hr_model_options, engine_cache)},                                          \
    {.name = "runtime",                                                                            \
     .help = "your own libonnxruntime.so, or its folder; by default HARROW_ONNXRUNTIME",           \
     .kind = HR_OPTION_PATH,                                                                       \
     .offset = offsetof(hr_model_options, runtime)}
/* clang-format on */
