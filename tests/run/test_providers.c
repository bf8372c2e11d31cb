/* Models on the simulated GPU, with onnx_stand_in.c in the place of ONNX Runtime's providers. */
#include <string.h>

#include "tests/run/model_runs.h"

#define ON_GPU                                                                                     \
    "XDG_CACHE_HOME=$PWD/cache HARROW_ONNXRUNTIME=" HARROW_BUILD_DIR                               \
    "/tests/run/libonnx_stand_in.so harrow-sim run job.yaml --device cuda --force --output gpu "
#define SAME_AS_CPU " && harrow diff out gpu"

static int start_with_cpu_results(void **state)
{
    if (enter_scratch_folder(state) != 0)
        return -1;
    write_brightening_pictures(7);
    write_brightness_yolo("m.onnx", "N,3,H,W");
    write_job("detect: {model: m.onnx, size: 32, batch: 4}");
    return shell("harrow run job.yaml --device cpu");
}
#define gpu_test(test)                                                                             \
    cmocka_unit_test_setup_teardown(test, start_with_cpu_results, leave_scratch_folder)

static int times_said(const char *words)
{
    int count = 0;
    for (const char *at = said; (at = strstr(at, words)); at++)
        count++;
    return count;
}

static void tensorrt_comes_first_and_builds_once(void **state)
{
    (void)state;
    assert_exits(0, ON_GPU SAME_AS_CPU);
    const char *words[] = {"runs with TensorRT, in fp16",
                           "trt_fp16_enable=1",
                           "use_tf32=0",
                           "trt_profile_min_shapes=images:1x3x32x32\n",
                           "trt_profile_max_shapes=images:4x3x32x32\n",
                           "/cache/harrow/engines/",
                           "stand-in builds",
                           "stand-in binds 4",
                           "stand-in binds 3"};
    for (size_t i = 0; i < HR_COUNT_OF(words); i++)
        assert_contains(said, words[i]);
    assert_exits(0, ON_GPU "--set warmup=2" SAME_AS_CPU);
    assert_int_equal(times_said("stand-in builds"), 0);
    assert_exits(0, ON_GPU "--set precision=fp32");
    assert_contains(said, "trt_fp16_enable=0");
    assert_int_equal(times_said("stand-in builds"), 1);
}

static void ranks_share_one_build_and_mend_a_bad_one(void **state)
{
    (void)state;
    const char *mishaps[] = {"true", "echo stale | tee cache/*/*/*/*.engine",
                             "rm cache/*/*/*/complete"};
    for (size_t i = 0; i < HR_COUNT_OF(mishaps); i++) {
        assert_exits(0, "%s; " ON_GPU "--gpus 3 --set shard=1", mishaps[i]);
        assert_int_equal(times_said("stand-in builds"), 1);
        assert_int_equal(times_said("not with TensorRT"), 0);
    }
}

static void each_step_down_is_said_or_refused(void **state)
{
    (void)state;
    assert_exits(0, "STAND_IN_FAULT=no_tensorrt " ON_GPU SAME_AS_CPU);
    assert_contains(said,
                    "runs with CUDA, in its own precision, and not with TensorRT: libnvinfer");
    assert_exits(0, ON_GPU "--set engine_cache=m.onnx/below" SAME_AS_CPU);
    assert_contains(said, "not with TensorRT: set `engine_cache`");
    assert_exits(0, "STAND_IN_FAULT=no_cudnn " ON_GPU SAME_AS_CPU);
    assert_contains(said, "runs on the CPU, not the GPU: the model failed: CUDNN failure");
    assert_exits(2, "STAND_IN_FAULT=no_tensorrt " ON_GPU "--set provider=tensorrt");
    assert_contains(said, "TensorRT cannot run it");
    assert_exits(2, "harrow-sim run job.yaml --device cuda --force --set strict=true");
    assert_contains(said, "has no CUDAExecutionProvider");
    assert_exits(2, "harrow run job.yaml --device cpu --force --set provider=cuda");
    assert_contains(said, "needs a GPU");
}

static void a_batch_that_does_not_fit_is_split(void **state)
{
    (void)state;
    assert_exits(0, "STAND_IN_FAULT=short " ON_GPU SAME_AS_CPU);
    assert_contains(said, "stand-in binds 2");
}

static void pictures_of_one_size_share_a_pass(void **state)
{
    (void)state;
    write_text_file("as-is.json",
                    "{\"image_processor_type\": \"ViTImageProcessor\", \"do_resize\": false}");
    assert_runs("infer: {model: m.onnx, config: as-is.json}");
    assert_exits(0, ON_GPU SAME_AS_CPU);
    assert_contains(said, "not with TensorRT: an engine is for one size");
    assert_int_equal(times_said("stand-in binds"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        gpu_test(tensorrt_comes_first_and_builds_once),
        gpu_test(ranks_share_one_build_and_mend_a_bad_one),
        gpu_test(each_step_down_is_said_or_refused),
        gpu_test(a_batch_that_does_not_fit_is_split),
        gpu_test(pictures_of_one_size_share_a_pass),
    };
    return run_model_tests(tests);
}
