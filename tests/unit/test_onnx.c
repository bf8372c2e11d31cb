/* Reading a model's files. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/random.h"
#include "formats/onnx/class_names.h"
#include "formats/onnx/graph.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/testing.h"

static hr_status read_graph(hr_onnx_graph *graph, hr_error *error)
{
    hr_onnx_graph_free(graph);
    char *path = hr_path_absolute(NULL, "m.onnx");
    hr_status status = hr_onnx_read_graph(path, graph, error);
    free(path);
    return status;
}

static void write_model(const char *weights_file)
{
    onnx_writer model = {0};
    onnx_pictures(&model, "images", ONNX_F16, "N,3,20,W");
    onnx_input(&model, "bias", ONNX_F32, "1");
    onnx_weights(&model, "bias", ONNX_F32, "1", &(float){2}, weights_file);
    onnx_output(&model, "vague", ONNX_I64, NULL);
    onnx_output(&model, "words", ONNX_TEXT, "");
    onnx_metadata(&model, "task", "detect");
    onnx_save(&model, "m.onnx");
}

static void ports_and_metadata_are_read_and_weights_hashed(void **state)
{
    (void)state;
    hr_error error;
    hr_onnx_graph graph = {0};
    write_model("data/bias");
    assert_ok(read_graph(&graph, &error));
    assert_string_equal(hr_onnx_ports_text(&graph.inputs).text, "images float16 [?, 3, 20, ?]");
    assert_string_equal(hr_onnx_ports_text(&graph.outputs).text,
                        "vague int64 [...], words (of an unsupported type) []");
    assert_string_equal(hr_attributes_find(&graph.metadata, "task"), "detect");
    uint64_t hash = graph.hash;
    write_file("data/bias", &(float){3}, sizeof(float));
    assert_ok(read_graph(&graph, &error));
    assert_int_not_equal(graph.hash, hash);
    hr_onnx_graph_free(&graph);
}

static void other_files_are_told_for_what_they_are(void **state)
{
    (void)state;
    const char *files[][2] = {{"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
                              {"PK\3\4archive", "yolo export"},
                              {"12345678{\"weights\":", "safetensors"},
                              {"<!doctype html>", "web page"},
                              {"", "empty"}};
    hr_error error;
    hr_onnx_graph graph = {0};
    for (size_t i = 0; i < HR_COUNT_OF(files); i++) {
        write_text_file("m.onnx", files[i][0]);
        assert_fails(read_graph(&graph, &error), HR_BAD_USAGE, files[i][1]);
    }
    hr_onnx_graph_free(&graph);
}

static void damage_is_refused_or_harmless(void **state)
{
    (void)state;
    hr_error error;
    hr_onnx_graph graph = {0};
    write_model(NULL);
    size_t size = 0, refused = 0;
    char *whole = read_file("m.onnx", &size);
    hr_random random = {1};
    for (size_t at = 1; at < size; at++) {
        write_file("m.onnx", whole, at);
        refused += read_graph(&graph, &error) == HR_BAD_USAGE;
        char kept = whole[at];
        whole[at] = (char)hr_random_bits(&random);
        write_file("m.onnx", whole, size);
        hr_status status = read_graph(&graph, &error);
        assert_true(status == HR_OK || status == HR_BAD_USAGE);
        whole[at] = kept;
    }
    assert_int_equal(refused, size - 2); /* all but the cut that loses just the metadata */
    free(whole);
    hr_onnx_graph_free(&graph);
}

static void class_names_come_in_many_spellings(void **state)
{
    (void)state;
    hr_error error;
    hr_strings names = {0};
    assert_ok(hr_parse_class_names("{0:'a, b',3:\"it's\", 1: 'null', 1500: 'z'}", &names, &error));
    assert_int_equal(names.count, 1501);
    const char *expected[] = {"a, b", "null", "2", "it's"};
    for (size_t i = 0; i < HR_COUNT_OF(expected); i++)
        assert_string_equal(names.items[i], expected[i]);
    assert_fails(hr_parse_class_names("{a: 'b'}", &names, &error), HR_BAD_USAGE, "no number");
    assert_fails(hr_parse_class_names("{-1: 'b'}", &names, &error), HR_BAD_USAGE, "below 100000");
    assert_fails(hr_parse_class_names("['a', ", &names, &error), HR_BAD_USAGE, "line ");
    assert_fails(hr_parse_class_names("", &names, &error), HR_BAD_USAGE, "neither a list");

    char *type = NULL;
    write_text_file("config.json", "\xef\xbb\xbf{\"x\": [{\"id2label\": 1}], \"id2label\":{\"0\":"
                                   "\"caf\\u00e9\"},\r\n\"model_type\":\"detr\"}");
    assert_ok(hr_read_model_config("config.json", &type, &names, &error));
    assert_string_equal(type, "detr");
    assert_string_equal(names.items[0], "caf\xc3\xa9");
    free(type);
    hr_strings_free(&names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(ports_and_metadata_are_read_and_weights_hashed),
        scratch_test(other_files_are_told_for_what_they_are),
        scratch_test(damage_is_refused_or_harmless),
        scratch_test(class_names_come_in_many_spellings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
