/* The expected sizes are those that transformers 5 and Ultralytics' letterbox arrive at. */
#include "image/recipe.h"
#include "tests/support/testing.h"

static void assert_placed(hr_image_recipe recipe, uint32_t height, uint32_t width,
                          hr_placement expected)
{
    hr_error error;
    hr_placement placed;
    assert_ok(hr_place_picture(&recipe, height, width, &placed, &error));
    assert_memory_equal(&placed, &expected, sizeof placed);
}

static hr_image_recipe configured(const char *json)
{
    hr_error error;
    hr_image_recipe recipe;
    write_text_file("model/preprocessor_config.json", json);
    assert_ok(hr_read_image_recipe("model", &recipe, &error));
    return recipe;
}

static void assert_same(hr_image_recipe a, hr_image_recipe b)
{
    assert_int_equal(hr_recipe_fingerprint(&a), hr_recipe_fingerprint(&b));
}

static void presets_place_pictures(void **state)
{
    (void)state;
    hr_image_recipe detr = hr_preset_recipe(HR_PRESET_DETR),
                    yolo = hr_preset_recipe(HR_PRESET_YOLO);
    assert_placed(detr, 480, 640, (hr_placement){800, 1066, 0, 0, 800, 1066});
    assert_placed(detr, 1080, 1920, (hr_placement){750, 1333, 0, 0, 750, 1333});
    assert_placed(detr, 1, 9000, (hr_placement){1, 1333, 0, 0, 1, 1333});
    assert_placed(detr, 500, 1334, (hr_placement){500, 1334, 0, 0, 500, 1334});
    detr.canvas = (hr_extent){1333, 1333};
    assert_placed(detr, 500, 1334, (hr_placement){500, 1333, 0, 0, 1333, 1333});
    assert_placed(yolo, 427, 640, (hr_placement){427, 640, 106, 0, 640, 640});
    assert_placed(yolo, 2014, 1326, (hr_placement){640, 421, 0, 109, 640, 640});

    hr_image_recipe imagenet = hr_preset_recipe(HR_PRESET_IMAGENET);
    assert_placed(imagenet, 427, 640, (hr_placement){256, 383, -16, -79, 224, 224});
    imagenet.crop_rounds_down = false;
    assert_placed(imagenet, 427, 640, (hr_placement){256, 383, -16, -80, 224, 224});
    assert_true(hr_recipe_pads(&yolo) && hr_recipe_pads(&detr) && !hr_recipe_pads(&imagenet));

    hr_error error;
    hr_placement placed;
    assert_fails(hr_place_picture(&imagenet, 1, 9000, &placed, &error), HR_BAD_INPUT, "too large");
}

static void a_class_decides_what_a_bare_size_means(void **state)
{
    (void)state;
    assert_same(configured("{\"feature_extractor_type\": \"DetrFeatureExtractor\", \"size\": 800}"),
                hr_preset_recipe(HR_PRESET_DETR));
    assert_same(configured("{\"image_processor_type\": \"RTDetrImageProcessorFast\", "
                           "\"image_mean\": [0.4, 0.4, 0.4], \"pad_size\": null}"),
                hr_preset_recipe(HR_PRESET_RTDETR));
    assert_placed(configured("{\"size\": 200}"), 480, 640,
                  (hr_placement){200, 200, 0, 0, 200, 200});
    assert_placed(configured("{\"size\": 300, \"max_size\": 320}"), 480, 640,
                  (hr_placement){240, 320, 0, 0, 240, 320});
    write_text_file("model/config.json", "{\"model_type\": \"resnet\"}");
    assert_placed(configured("{\"size\": 224}"), 480, 640,
                  (hr_placement){256, 341, -16, -58, 224, 224});
}

static void a_configuration_that_cannot_be_followed_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[]", "not a JSON object"},
        {"{}", "no size"},
        {"{\"size\": {\"height\": 5}}", "size needs a height and a width"},
        {"{\"size\": 0}", "size must be a number from 1"},
        {"{\"size\": 9, \"resample\": 6}", "resample must be"},
        {"{\"size\": 9, \"do_rescale\": 2}", "do_rescale must be true or false"},
        {"{\"size\": 9, \"image_mean\": [1, 2], \"image_std\": 1}", "each of three channels"},
        {"{\"size\": 9, \"image_mean\": 1, \"image_std\": 0}", "image_std must be"},
        {"{\"size\": 9,\n\"keep_aspect_ratio\": true}",
         "json:2: keep_aspect_ratio is not supported"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        hr_error error;
        hr_image_recipe recipe;
        write_text_file("bad.json", cases[i][0]);
        assert_fails(hr_read_image_recipe("bad.json", &recipe, &error), HR_BAD_USAGE, cases[i][1]);
        assert_contains(error.text, "bad.json");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(presets_place_pictures),
        scratch_test(a_class_decides_what_a_bare_size_means),
        scratch_test(a_configuration_that_cannot_be_followed_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
