#include "tests/run/model_runs.h"

/* Its outputs are each channel's mean, whether the picture is bright, and the input itself. */
static void write_embedder(const char *path, const char *input, const char *declared)
{
    onnx_writer model = {0};
    onnx_pictures(&model, "pixel_values", ONNX_F32, input);
    onnx_weights(&model, "axes", ONNX_I64, "2", (int64_t[]){1, 2}, NULL);
    onnx_weights(&model, "half", ONNX_F32, "1", &(float){0.25F}, "half.data");
    onnx_node(&model, "ReduceMean", "floats", "/pool/Mean:0", "axes=[2,3]", "keepdims=0", NULL);
    onnx_node(&model, "Greater", "mean,half", "greater", NULL);
    onnx_node(&model, "Squeeze", "greater,axes", "bright", NULL);
    onnx_node(&model, "Identity", "floats", "seen", NULL);
    onnx_output(&model, "/pool/Mean:0", ONNX_F32, declared);
    onnx_output(&model, "bright", ONNX_BOOL, "N");
    onnx_output(&model, "seen", ONNX_F32, input);
    onnx_save(&model, path);
}

static void outputs_become_fields(void **state)
{
    (void)state;
    write_brightening_pictures(3);
    write_embedder("m.onnx", "2,3,4,4", "N,C");
    assert_runs("infer: {model: m.onnx, preset: rtdetr}");
    assert_values("images", "_pool_Mean_0", 2e-3, 0.098, 0.098, 0.098, 0.2, 0.2, 0.2, 0.298, 0.298,
                  0.298);
    assert_values("images", "bright", 0, 0, 0, 1);
    assert_exits(0, "harrow-sim run job.yaml --device cuda --output sim && harrow diff out sim");

    write_file("half.data", &(float){0.15F}, sizeof(float));
    assert_runs("{infer: {model: m.onnx, preset: rtdetr, outputs: bright}}, "
                "{infer: {model: m.onnx, outputs: [bright], as: normalised}}");
    assert_contains(said, "it gets `preset: imagenet`");
    assert_values("images", "bright", 0, 0, 1, 1);
    assert_values("images", "normalised", 0, 0, 0, 0);
}

static void the_folder_s_preprocessing_is_used(void **state)
{
    (void)state;
    write_grey_picture("in/a.bmp", 9, 20, 255);
    write_embedder("model.onnx", "N,3,H,W", "N,3");
    write_text_file("preprocessor_config.json",
                    "{\"image_processor_type\": \"ViTImageProcessor\", \"size\": 1, "
                    "\"image_mean\": [0, 0.5, 0.5], \"image_std\": [1, 1, 0.25]}");
    assert_runs("infer: {model: .}");
    assert_values("images", "seen", 1e-6, 1, 0.5, 2);
}

static void the_mask_marks_the_picture(void **state)
{
    (void)state;
    write_grey_picture("in/a.bmp", 20, 40, 255);
    const char *masks[] = {"N,H,W", "N,2,1"};
    for (size_t i = 0; i < HR_COUNT_OF(masks); i++) {
        onnx_writer model = {0};
        onnx_input(&model, "pixel_mask", ONNX_I64, masks[i]);
        onnx_pictures(&model, "pixel_values", ONNX_F32, "N,3,H,W");
        onnx_node(&model, "Identity", "pixel_mask", "mask", NULL);
        onnx_output(&model, "mask", ONNX_I64, masks[i]);
        onnx_save(&model, "m.onnx");
        assert_runs("infer: {model: m.onnx, preset: detr, size: 2}");
        if (i == 0)
            assert_values("images", "mask", 0, 1, 1, 0, 0);
        else
            assert_values("images", "mask", 0, 1, 0);
    }
}

static void outputs_that_cannot_be_fields_are_refused(void **state)
{
    (void)state;
    write_brightening_pictures(1);
    write_embedder("m.onnx", "N,3,H,W", "N,3");
    assert_refused("infer: {model: m.onnx, preset: detr}", "its output 'seen' is [?, 3, ?, ?]");
    assert_refused("infer: {model: m.onnx, outputs: brigt}", "did you mean 'bright'?");
    assert_refused("infer: {model: m.onnx, as: embedding}", "`as` needs 3 names");
    assert_refused("infer: {model: m.onnx, outputs: bright, as: a/b}", "not 'a/b'");
    assert_refused("infer: {model: m.onnx, outputs: bright, as: size}", "'size'");
    assert_exits(0, "rm half.data");
    assert_refused("infer: {model: m.onnx}", "its weights should be beside it, in half.data");
}

static void a_model_that_onnx_runtime_rejects_stops_the_run(void **state)
{
    (void)state;
    write_brightening_pictures(2);
    onnx_writer model = {0};
    onnx_pictures(&model, "images", ONNX_F32, "N,3,4,4");
    onnx_node(&model, "Unheard", "mean", "y", NULL);
    onnx_output(&model, "y", ONNX_F32, "N,1,1");
    onnx_save(&model, "m.onnx");
    write_job("infer: {model: m.onnx}");
    assert_exits(2, "harrow run job.yaml --device cpu");
    assert_contains(said, "Unheard");
    assert_int_equal(figure("out", "failed"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(outputs_become_fields),
        scratch_test(the_folder_s_preprocessing_is_used),
        scratch_test(the_mask_marks_the_picture),
        scratch_test(outputs_that_cannot_be_fields_are_refused),
        scratch_test(a_model_that_onnx_runtime_rejects_stops_the_run),
    };
    return run_model_tests(tests);
}
