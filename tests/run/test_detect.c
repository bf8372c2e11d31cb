/* Tiny detectors of each family, whose boxes are worked out by hand. */
#include "tests/run/model_runs.h"

#define assert_boxes(...) assert_values("detections", "box", 1e-3, __VA_ARGS__)
#define assert_scores(...) assert_values("detections", "score", 1e-3, __VA_ARGS__)
#define assert_labels(...) assert_values("detections", "label", 0, __VA_ARGS__)

/* 64 high and 128 wide: in a letterbox of 32 it shrinks four times, and starts 8 from the top. */
static int start_with_a_picture(void **state)
{
    if (enter_scratch_folder(state) != 0)
        return -1;
    write_grey_picture("in/wide.bmp", 64, 128, 200);
    return 0;
}
#define picture_test(test)                                                                         \
    cmocka_unit_test_setup_teardown(test, start_with_a_picture, leave_scratch_folder)

static void write_yolo(const char *path, int type, const char *input, const char *output)
{
    /* The second box overlaps the first, the third does too but is of another class, and the
     * fourth leaves the picture. */
    static const float columns[] = {16,   16.25F, 16, 30,   16,   16,   16,   22,
                                    8,    8,      8,  8,    8,    8,    8,    8,
                                    0.9F, 0.8F,   0,  0.1F, 0.1F, 0.1F, 0.7F, 0.3F};
    onnx_writer model = {0};
    onnx_pictures(&model, "images", type, input);
    onnx_fixed_output(&model, "output0", type == ONNX_F16 ? type : ONNX_F32, output, "1,6,4",
                      columns);
    onnx_metadata(&model, "author", "Ultralytics");
    onnx_metadata(&model, "imgsz", "[32, 32]");
    onnx_metadata(&model, "names", "{0: 'person', 1: \"baker's van\"}");
    onnx_save(&model, path);
}

static void yolo_s_boxes_are_suppressed_mapped_and_clipped(void **state)
{
    (void)state;
    write_yolo("fixed.onnx", ONNX_F32, "1,3,32,32", "1,6,4");
    write_yolo("half.onnx", ONNX_F16, "4,3,32,32", "4,6,4");
    write_yolo("open.onnx", ONNX_F32, "N,3,H,W", "N,6,A");
    write_yolo("vague.onnx", ONNX_U8, "N,32,32,3", NULL);
    const char *steps[] = {"detect: {model: fixed.onnx}", "detect: {model: half.onnx}",
                           "detect: {model: open.onnx, classes: [], warmup: true}",
                           "detect: {model: vague.onnx, warmup: 2}"};
    for (size_t i = 0; i < HR_COUNT_OF(steps); i++) {
        assert_runs(steps[i]);
        assert_int_equal(figure("out", "processed"), 1);
        assert_boxes(48, 16, 80, 48, 48, 16, 80, 48, 104, 40, 128, 64);
        assert_scores(0.9, 0.7, 0.3);
        assert_labels(0, 1, 1);
    }
}

static void options_narrow_and_widen_what_is_kept(void **state)
{
    (void)state;
    write_yolo("m.onnx", ONNX_F32, "N,3,H,W", "N,6,4");
    assert_runs("detect: {model: m.onnx, classes: [\"Baker's van\"], threshold: 0.5}");
    assert_scores(0.7);
    assert_runs("detect: {model: m.onnx, iou: 0.99, max_detections: 2, classes: 0}");
    assert_scores(0.9, 0.8);
    assert_runs("detect: {model: m.onnx, across_classes: true}");
    assert_scores(0.9, 0.3);
    assert_runs("detect: {model: m.onnx, threshold: 0.85, size: [64, 128]}");
    assert_boxes(12, 12, 20, 20);
    assert_runs(
        "{preprocess: {preset: rtdetr, size: 32}}, {detect: {model: m.onnx, threshold: 0.85}}");
    assert_boxes(48, 24, 80, 40);
    write_text_file("names.txt", "\xef\xbb\xbfwalker\r\nvan\r\n\r\n");
    assert_runs("detect: {model: m.onnx, names_file: names.txt, classes: walker}");
    assert_scores(0.9);
    assert_runs("detect: {model: m.onnx, threshold: 0.95}");
    assert_field("detections", "box", NULL, 0, 0);
}

static void write_rows(const char *shape, const float *rows, const char *key, const char *value)
{
    onnx_writer model = {0};
    onnx_pictures(&model, "images", ONNX_F32, "1,3,32,32");
    onnx_fixed_output(&model, "output0", ONNX_F32, shape, shape, rows);
    onnx_metadata(&model, key, value);
    onnx_save(&model, "m.onnx");
}

static void a_single_output_may_be_in_rows(void **state)
{
    (void)state;
    const float selected[] = {12, 12, 20, 20, 0.6F, 5, 12, 12, 20, 20, 0.8F, 5, 0, 0, 0, 0, 0, 0};
    write_rows("1,3,6", selected, "task", "detect");
    assert_runs("detect: {model: m.onnx}");
    assert_boxes(48, 16, 80, 48, 48, 16, 80, 48);
    assert_scores(0.8, 0.6);
    assert_labels(5, 5);
    write_job("detect: {model: m.onnx, names: [a, b]}");
    assert_exits(1, "harrow run job.yaml --device cpu");
    assert_contains(said, "found class 5, but only 2 have names");

    const float with_objectness[] = {16, 16, 8, 8, 0.5F, 0.1F, 0.8F, 8, 16, 8, 8, 0.2F, 0.9F, 0};
    write_rows("1,2,7", with_objectness, "names", "['a', 'b']");
    assert_runs("detect: {model: m.onnx}");
    assert_boxes(48, 16, 80, 48);
    assert_scores(0.4);

    /* Neither of these lists classes: one has six anchors, and the other two classes' scores. */
    write_rows("1,5,6", (float[30]){[5] = 16, [11] = 16, [17] = 8, [23] = 8, [29] = 0.5F}, "", "");
    assert_runs("detect: {model: m.onnx}");
    assert_boxes(48, 16, 80, 48);
    write_rows("1,1,6", (float[]){16, 16, 8, 8, 0.1F, 0.8F}, "names", "['a', 'b']");
    assert_runs("detect: {model: m.onnx}");
    assert_boxes(48, 16, 80, 48);

    write_rows("1,1,6", (float[]){0.5F, 0.5F, 0.25F, 0.5F, 0.9F, 1}, "head", "RTDETRDecoder");
    assert_runs("detect: {model: m.onnx}");
    assert_boxes(48, 16, 80, 48);
}

static void write_queries(const char *path, const char *input, const char *mask)
{
    onnx_writer model = {0};
    onnx_pictures(&model, "pixel_values", ONNX_F32, input);
    if (mask)
        onnx_input(&model, "pixel_mask", ONNX_I64, mask);
    onnx_fixed_output(&model, "logits", ONNX_F32, "N,Q,C", "1,2,3",
                      (float[]){2, 1, -9, -9, 0.5F, 3});
    onnx_fixed_output(&model, "pred_boxes", ONNX_F32, "N,Q,4", "1,2,4",
                      (float[]){0.5F, 0.5F, 0.25F, 0.5F, 1, 0.5F, 0.5F, 0.5F});
    onnx_save(&model, path);
}

static void rtdetr_takes_the_best_pairs_of_query_and_class(void **state)
{
    (void)state;
    write_queries("hub/onnx/model.onnx", "N,3,32,32", NULL);
    write_text_file("hub/config.json",
                    "{\"backbone_config\": {\"model_type\": \"detr\"},\n"
                    "\t\"id2label\": {\"0\": \"a\", \"2\": \"c\", \"1\": \"b\"},\n"
                    "\t\"model_type\": \"rt_detr\"}");
    assert_runs("detect: {model: hub}");
    assert_boxes(96, 16, 160, 48, 48, 16, 80, 48);
    assert_scores(0.9526, 0.8808);
    assert_labels(2, 0);
    assert_runs("detect: {model: hub/onnx/model.onnx, classes: [b, c], clip: true}");
    assert_boxes(96, 16, 128, 48);
}

static void detr_takes_a_softmax_and_knows_of_its_mask(void **state)
{
    (void)state;
    const char *inputs[][2] = {
        {"N,3,H,W", "N,H,W"}, {"N,3,H,W", "N,64,64"}, {"1,3,48,48", "1,48,48"}};
    write_text_file("m/config.json",
                    "{\"id2label\": {\"0\": \"a\", \"1\": \"b\"}, \"model_type\": \"detr\"}");
    write_text_file("m/preprocessor_config.json",
                    "{\"image_processor_type\": \"DetrImageProcessor\", \"size\": "
                    "{\"shortest_edge\": 30, \"longest_edge\": 50}}");
    for (size_t i = 0; i < HR_COUNT_OF(inputs); i++) {
        write_queries("m/model.onnx", inputs[i][0], inputs[i][1]);
        assert_runs("detect: {model: m}");
        assert_boxes(48, 16, 80, 48);
        assert_scores(0.7310);
    }
    write_queries("bare.onnx", "N,3,H,W", "N,H,W");
    assert_runs("detect: {model: bare.onnx, size: 32, threshold: 0.05}");
    assert_contains(said, "suggest `family: detr`");
    assert_scores(0.7310, 0.0759);
    write_queries("bare.onnx", "N,3,H,W", NULL);
    assert_refused("detect: {model: bare.onnx}", "could be a DETR or an RT-DETR; set `family`");
}

static void a_bare_model_is_known_by_its_shapes_and_its_name(void **state)
{
    (void)state;
    onnx_writer model = {0};
    onnx_pictures(&model, "x", ONNX_F32, "N,3,H,W");
    onnx_fixed_output(&model, "y0", ONNX_F32, "N,1,4", "1,1,4", (float[]){0.5F, 0.5F, 0.25F, 0.5F});
    onnx_fixed_output(&model, "y1", ONNX_F32, "N,1,3", "1,1,3", (float[]){2, 1, -9});
    onnx_save(&model, "rt-detr/model.onnx");
    assert_runs("detect: {model: rt-detr}");
    assert_boxes(48, 16, 80, 48);
    assert_scores(0.8808);
    assert_exits(0, "cp rt-detr/model.onnx m.onnx && cp m.onnx rt-detr/tiny_detr.onnx");
    assert_runs("detect: {model: rt-detr/tiny_detr.onnx, size: 32}");
    assert_scores(0.7310);
    assert_runs("{preprocess: {preset: rtdetr, size: 32}}, {detect: {model: m.onnx}}");
    assert_scores(0.8808);
}

static void the_authors_rtdetr_is_told_the_width_and_height(void **state)
{
    (void)state;
    onnx_writer model = {0};
    onnx_pictures(&model, "images", ONNX_F32, "N,3,32,32");
    onnx_input(&model, "orig_target_sizes", ONNX_I64, "N,2");
    onnx_weights(&model, "axis", ONNX_I64, "1", &(int64_t){1}, NULL);
    onnx_weights(&model, "corners", ONNX_F32, "1,1,4", (float[]){0.25F, 0.25F, 0.5F, 0.75F}, NULL);
    onnx_node(&model, "Concat", "orig_target_sizes,orig_target_sizes", "twice", "axis=1", NULL);
    onnx_node(&model, "Cast", "twice", "sizes", "to=1", NULL);
    onnx_node(&model, "Unsqueeze", "sizes,axis", "scale", NULL);
    onnx_node(&model, "Mul", "scale,corners", "boxes", NULL);
    onnx_node(&model, "Squeeze", "mean,axis", "scores", NULL);
    onnx_node(&model, "Ceil", "scores", "ones", NULL);
    onnx_node(&model, "Cast", "ones", "labels", "to=7", NULL);
    onnx_output(&model, "labels", ONNX_I64, "N,K");
    onnx_output(&model, "boxes", ONNX_F32, "N,K,4");
    onnx_output(&model, "scores", ONNX_F32, "N,K");
    onnx_save(&model, "m.onnx");
    assert_runs("detect: {model: m.onnx, classes: [1]}");
    assert_boxes(32, 16, 64, 48);
    assert_scores(200 / 255.0);
    assert_labels(1);
    assert_exits(0, "harrow-sim run job.yaml --device cuda --output sim && harrow diff out sim");
    assert_runs("detect: {model: m.onnx, preset: yolo}");
    assert_boxes(32, 0, 64, 64);
    assert_refused("detect: {model: m.onnx, classes: [text]}", "does not name its classes");
}

static void nothing_about_the_run_changes_a_result(void **state)
{
    (void)state;
    write_brightening_pictures(7);
    write_brightness_yolo("open.onnx", "N,3,32,32");
    write_brightness_yolo("three.onnx", "3,3,32,32");
    const char *steps[] = {"detect: {model: open.onnx}", "detect: {model: three.onnx}"};
    const char *others[] = {"harrow run job.yaml --device cpu --threads 3 --set detect.batch=2",
                            "harrow run job.yaml --ranks 2 --set simd=plain",
                            "harrow-sim run job.yaml --device cuda --threads 2"};
    for (size_t i = 0; i < HR_COUNT_OF(steps); i++) {
        assert_runs(steps[i]);
        assert_values("detections", "image", 0, 2, 3, 4, 5, 6);
        assert_scores(76 / 255.0, 0.4, 127 / 255.0, 0.6, 178 / 255.0);
        for (size_t k = 0; k < HR_COUNT_OF(others); k++)
            assert_exits(0, "rm -rf other; %s --output other && harrow diff out other", others[k]);
        assert_contains(said, "the model runs on the CPU, not the GPU");
    }
}

static void frames_also_get_their_signals(void **state)
{
    (void)state;
    for (int i = 0; i < 5; i++) {
        char *path = hr_format("clip/%d.bmp", i);
        write_grey_picture(path, 32, 32, i % 2 ? 51 * i : 0);
        free(path);
    }
    write_brightness_yolo("m.onnx", "2,3,32,32");
    write_text_file("job.yaml", "{output: out, pipelines: {p: {frames: clip, frame_rate: 1, steps: "
                                "[detect: {model: m.onnx, threshold: 0.1}]}}}");
    assert_exits(0, "harrow run job.yaml --device cpu");
    assert_values("frames", "count", 0, 0, 1, 0, 1, 0);
    assert_values("frames", "best_score", 1e-6, 0, 0.2, 0, 0.6, 0);
    assert_values("detections", "frame", 0, 1, 3);
    assert_exits(0, "harrow-sim run job.yaml --device cuda --set segment=2 --output cut && "
                    "harrow diff out cut");
}

static void only_what_decides_the_results_redoes_them(void **state)
{
    (void)state;
    write_queries("a/model.onnx", "N,3,32,32", NULL);
    write_text_file("a/config.json", "{\"id2label\": {\"0\": \"a\", \"1\": \"b\", \"2\": \"c\"}}");
    assert_runs("detect: {model: a}");
    assert_exits(0, "mv a b");
    assert_runs("detect: {model: b, batch: 3, warmup: 1, engine_cache: here}");
    assert_int_equal(figure("out", "processed"), 0);
    const char *changes[] = {
        "sed -i 's/\"c\"/\"d\"/' b/config.json",
        ("echo '{\"image_processor_type\": \"RTDetrImageProcessor\", \"do_normalize\": true}' "
         ">b/preprocessor_config.json"),
        "sed -i s/test/best/ b/model.onnx"};
    for (size_t i = 0; i < HR_COUNT_OF(changes); i++) {
        assert_exits(0, "%s && harrow run job.yaml --device cpu", changes[i]);
        assert_int_equal(figure("out", "processed"), 1);
    }
}

static void a_model_that_does_not_fit_is_refused(void **state)
{
    (void)state;
    write_yolo("m.onnx", ONNX_F32, "1,3,32,32", "1,6,4");
    assert_refused(
        "detect: {model: m.onnx, family: detr}",
        "outputs are output0 float32 [1, 6, 4]; expected logits [N, queries, classes + 1]");
    assert_refused("detect: {model: m.onnx, size: 64}",
                   "[1, 3, 32, 32], and the job's preprocessing "
                   "makes pictures 64 high and 64 wide");
    assert_refused("{preprocess: {preset: detr}}, {detect: {model: m.onnx}}", "of any size");
    assert_refused("detect: {model: m.onnx, names: [a, b, c]}", "which is 2 classes; expected 3");
    assert_refused("detect: {model: m.onnx, classes: [persn]}", "did you mean 'person'?");
    assert_refused("detect: {model: m.onnx, runtime: nowhere.so}", "cannot load ONNX Runtime");
    assert_refused("detect: {model: facebook/detr-resnet-50}", "export_model.py makes a folder");
    write_yolo("m.onnx", ONNX_F32, "1,1,32,32", "1,6,4");
    assert_refused("detect: {model: m.onnx}",
                   "images float32 [1, 1, 32, 32]; expected [N, 3, H, W]");
    write_yolo("m.onnx", ONNX_F32, "1,3,32,32", "1,1000");
    assert_refused("detect: {model: m.onnx}", "`infer` runs other models");
    write_rows("1,6,1", (float[6]){0}, "task", "obb");
    assert_refused("detect: {model: m.onnx}", "for the task obb");
    write_text_file("weights/model.safetensors", "");
    assert_refused("detect: {model: weights}", "has PyTorch weights but no ONNX model");
    assert_exits(0, "cp m.onnx weights/a.onnx && cp m.onnx weights/b.onnx");
    assert_refused("detect: {model: weights}", "has 2 models, such as a.onnx and b.onnx");
}

static void a_failed_export_shows_in_the_status(void **state)
{
    (void)state;
    write_yolo("m.onnx", ONNX_F32, "1,3,32,32", "1,6,4");
    assert_runs("detect: {model: m.onnx}");
    assert_exits(0, "cd out/p && tr H X <shard-000001.h5 >x && touch -r shard* x && mv x shard*");
    assert_exits(1, "harrow run job.yaml --device cpu --set export=coco");
    assert_exits(0, "harrow status out | grep 'failed: p: cannot export it to coco' && "
                    "harrow status out --json | grep '\"p\", \"error\": \"cannot export'");
    assert_exits(0, "harrow run job.yaml --device cpu && ! harrow status out | grep cannot");
}

static void the_shipped_jobs_run(void **state)
{
    (void)state;
    write_yolo("m.onnx", ONNX_F32, "1,3,32,32", "1,6,4");
    assert_exits(0, "for job in object-detection document-layout; do "
                    "harrow run " HARROW_SOURCE_DIR
                    "/jobs/$job.yaml --input in --output $job --set model=m.onnx && "
                    "grep -rq \"baker's van\" $job/exports || exit 1; done");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        picture_test(yolo_s_boxes_are_suppressed_mapped_and_clipped),
        picture_test(options_narrow_and_widen_what_is_kept),
        picture_test(a_single_output_may_be_in_rows),
        picture_test(rtdetr_takes_the_best_pairs_of_query_and_class),
        picture_test(detr_takes_a_softmax_and_knows_of_its_mask),
        picture_test(a_bare_model_is_known_by_its_shapes_and_its_name),
        picture_test(the_authors_rtdetr_is_told_the_width_and_height),
        scratch_test(nothing_about_the_run_changes_a_result),
        scratch_test(frames_also_get_their_signals),
        picture_test(only_what_decides_the_results_redoes_them),
        picture_test(a_model_that_does_not_fit_is_refused),
        picture_test(a_failed_export_shows_in_the_status),
        picture_test(the_shipped_jobs_run),
    };
    return run_model_tests(tests);
}
