/* Exporting and comparing folders of detections, which are written here so that every value and
 * every shard is known. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "formats/index_file.h"
#include "formats/result_file.h"
#include "run/folder/layout.h"
#include "run/folder/ledger.h"
#include "tests/run/runs.h"

enum { IMAGES = 4, COCO_CLASSES = 80 };

typedef struct {
    const char *names[IMAGES]; /* sorted; NULL for an image that is left out */
    uint32_t shards[IMAGES];
    const char *const *labels;
    bool deflate;
    float last_score;
    size_t extra_boxes; /* of the first image */
} folder_plan;

static const folder_plan usual = {{"=a,b.jpg", "b.jpg", "n/c.png", "n/d.png"},
                                  {1, 1, 1, 1},
                                  (const char *const[]){"N/A", "cat", "-dog", NULL},
                                  .last_score = 0.5F};

static const hr_field_spec path = {.name = "path", .type = HR_TEXT};
static const hr_field_spec size = {.name = "size", .type = HR_I32, .shape = {2}};
static const hr_field_spec image = {
    .name = "image", .type = HR_I64, .table = "detections", .is_row_number = true};
static const hr_field_spec box = {
    .name = "box", .type = HR_F32, .shape = {4}, .table = "detections"};
static const hr_field_spec score = {.name = "score", .type = HR_F32, .table = "detections"};

static void append(hr_result_writer *writer, const hr_field_spec *spec, const void *values,
                   size_t rows)
{
    hr_error error;
    assert_ok(hr_result_append_field(writer, spec, values, rows, NULL, &error));
}

/* The second image has one box, the last has two, and the first has the extra ones. */
static void append_image(hr_result_writer *writer, const folder_plan *plan, int i, int64_t row,
                         const hr_field_spec *label)
{
    append(writer, &path, (const void *)&plan->names[i], 1);
    append(writer, &size, (int32_t[]){100 + i, 200}, 1);
    size_t boxes = i == 0 ? plan->extra_boxes : i == 2 ? 0 : (size_t)(i + 1) / 2;
    for (size_t j = 0; j < boxes; j++) {
        append(writer, &image, &row, 1);
        append(writer, &box, (float[]){(float)i, 2.5F, 10, 20}, 1);
        append(writer, &score, (float[]){j == 1 ? plan->last_score : 0.9F}, 1);
        append(writer, label, (int32_t[]){j == 1 ? 2 : 1}, 1);
    }
}

static void write_shard(const char *output, const folder_plan *plan, uint32_t shard,
                        hr_section *section)
{
    hr_error error;
    hr_field_spec label = {
        .name = "label", .type = HR_I32, .table = "detections", .names = plan->labels};
    hr_field_specs fields = {(const hr_field_spec *[]){&path, &size, &image, &box, &score, &label},
                             6, 6};
    char *name = hr_shard_name("photos", shard), *file = hr_format("%s/%s", output, name);
    hr_result_writer *writer;
    write_text_file(file, "");
    assert_ok(hr_result_create(
        file, &(hr_result_layout){"images", &fields, HR_ROWS_UNKNOWN, .deflate = plan->deflate},
        &writer, &error));
    uint32_t rows = 0;
    for (int i = IMAGES; i-- > 0;) {
        if (plan->names[i] && plan->shards[i] == shard) {
            hr_section_find(section, plan->names[i])->facts.row = rows;
            append_image(writer, plan, i, rows++, &label);
        }
    }
    hr_attributes attributes = {0};
    hr_attributes_add(&attributes, "options", "{\"source\":{\"name\":\"images\"}}");
    assert_ok(hr_result_finish(writer, &attributes, NULL, 0, &error));
    hr_attributes_free(&attributes);
    free(file);
    free(name);
}

typedef struct {
    const hr_record *next;
    char *result;
} entries;

static hr_index_entry next_entry(void *context)
{
    entries *self = context;
    const hr_record *record = self->next++;
    free(self->result);
    self->result = hr_shard_name("photos", record->facts.shard);
    return (hr_index_entry){record->name, "done", self->result, "", record->facts.row};
}

static void write_index(const char *output, const hr_section *section)
{
    hr_error error;
    hr_index_writer *index;
    char *file = hr_format("%s/" HR_INDEX_NAME, output);
    entries source = {.next = section->records.items};
    assert_ok(hr_index_create(file, &index, &error));
    assert_ok(hr_index_add_inputs(index, "photos", NULL, section->records.count, next_entry,
                                  &source, &error));
    assert_ok(hr_index_finish(index, NULL, &error));
    free(source.result);
    free(file);
}

static void write_folder(const char *name, folder_plan plan)
{
    hr_error error;
    char *output = hr_path_absolute(NULL, name);
    assert_exits(0, "rm -rf %s && mkdir -p %s/.harrow/parts", name, name);
    hr_ledger ledger = {0};
    hr_section *section = hr_ledger_section(&ledger, "photos");
    section->root = hr_path_absolute(NULL, "photos");
    section->relative_root = hr_copy("../photos");
    uint32_t shards = 0;
    for (int i = 0; i < IMAGES; i++) {
        hr_facts facts = {.state = HR_DONE, .has_result = true, .shard = plan.shards[i]};
        if (plan.names[i])
            HR_PUSH(section->records, (hr_record){.name = plan.names[i], .facts = facts});
        shards = HR_MAX(shards, plan.shards[i]);
    }
    for (uint32_t shard = 1; shard <= shards; shard++)
        write_shard(output, &plan, shard, section);
    write_index(output, section);
    assert_ok(hr_ledger_write_snapshot(&ledger, output, &error));
    hr_ledger_free(&ledger);
    free(output);
}

static folder_plan scattered(void)
{
    folder_plan plan = usual;
    memcpy(plan.shards, (uint32_t[]){3, 2, 1, 3}, sizeof plan.shards);
    plan.deflate = true;
    return plan;
}

static void assert_file(const char *file, const char *expected)
{
    char *text = read_file(file, NULL);
    assert_string_equal(text, expected);
    free(text);
}

static void shards_do_not_show_in_exports(void **state)
{
    (void)state;
    write_folder("a", usual);
    write_folder("b", scattered());
    assert_exits(0, "harrow export a --to coco,csv --output x && "
                    "harrow export b --to coco --to csv --output y && diff -r x y");
    assert_file("x/images.csv", "path,size_height,size_width\n\"'=a,b.jpg\",100,200\n"
                                "b.jpg,101,200\nn/c.png,102,200\nn/d.png,103,200\n");
    assert_file("x/detections.csv", "image,box_x1,box_y1,box_x2,box_y2,score,label\n"
                                    "b.jpg,1.0,2.5,10.0,20.0,0.9,cat\n"
                                    "n/d.png,3.0,2.5,10.0,20.0,0.9,cat\n"
                                    "n/d.png,3.0,2.5,10.0,20.0,0.5,'-dog\n");
    assert_exits(0, "cat x/coco.json");
    assert_contains(said, "{\"id\":3,\"image_id\":4,\"category_id\":2,\"bbox\":[3.0,2.5,7.0,17.5],"
                          "\"area\":122.5,\"iscrowd\":0,\"score\":0.5}],\n\"categories\":[\n"
                          "{\"id\":1,\"name\":\"cat\"");
    assert_contains(said, "{\"id\":3,\"file_name\":\"n/c.png\",\"height\":102,\"width\":200}");
}

static void coco_s_own_ids_are_kept(void **state)
{
    (void)state;
    const char *labels[COCO_CLASSES + 1] = {"person"};
    for (int i = 1; i < COCO_CLASSES; i++)
        labels[i] = i == 11 ? "stop sign" : i == 79 ? "toothbrush" : "other";
    folder_plan plan = {{"000000000139.jpg", "7.png", "COCO_val2014_000000000042.jpg", "n/9.jpg"},
                        {1, 1, 1, 1},
                        .labels = labels};
    write_folder("a", plan);
    assert_exits(0, "harrow export a --to coco --output x && cat x/coco.json");
    assert_contains(said, "\"image_id\":7,\"category_id\":2,");
    assert_contains(said, "{\"id\":139,\"file_name\"");
    assert_contains(said, "{\"id\":42,\"file_name\"");
    assert_contains(said, "{\"id\":13,\"name\":\"stop sign\"");
    assert_contains(said, "{\"id\":90,\"name\":\"toothbrush\"");
    plan.names[3] = "n/7.jpg";
    write_folder("a", plan);
    assert_exits(0, "harrow export a --to coco --output x && cat x/coco.json");
    assert_contains(said, "{\"id\":4,\"file_name\":\"n/7.jpg\"");
}

static void a_bad_shard_costs_only_its_images(void **state)
{
    (void)state;
    folder_plan plan = scattered();
    plan.last_score = NAN;
    write_folder("a", plan);
    assert_exits(0, "truncate -s 900 a/photos/shard-*2.h5");
    assert_exits(1, "harrow export a --to csv --output x");
    assert_contains(said, "2.h5: cannot export it to csv: it is damaged");
    assert_file("x/detections.csv", "image,box_x1,box_y1,box_x2,box_y2,score,label\n"
                                    "n/d.png,3.0,2.5,10.0,20.0,0.9,cat\n"
                                    "n/d.png,3.0,2.5,10.0,20.0,,'-dog\n");
    assert_exits(1, "harrow diff a a");
    assert_contains(said, "photos/b.jpg: cannot compare");
}

static void assert_differs(folder_plan plan, const char *words)
{
    write_folder("b", plan);
    assert_exits(1, "harrow diff a b");
    assert_contains(said, words);
}

static void diff_compares_images_and_not_shards(void **state)
{
    (void)state;
    write_folder("a", usual);
    write_folder("b", scattered());
    assert_exits(0, "harrow diff a b");
    assert_string_equal(said, "identical: 1 file and 4 images\n");
    assert_exits(1, "cp b/photos/shard-*3.h5 b/photos/shard-9.h5 && harrow diff a b");
    assert_contains(said, "0 against 2 images that the index does not list");

    folder_plan plan = scattered();
    plan.last_score = 0.25F;
    assert_differs(plan, "photos/n/d.png: /detections/score differs: largest difference 0.25\n"
                         "different: 0 of 1 file and 1 of 4 images\n");
    plan = scattered();
    plan.extra_boxes = 1;
    assert_differs(plan, "photos/=a,b.jpg: /detections has 0 rows against 1\ndifferent");
    plan = scattered();
    plan.names[1] = NULL;
    assert_differs(plan, "photos/b.jpg: only in a\n");
    plan = usual;
    plan.labels = (const char *const[]){"N/A", "cat", "dog", NULL};
    assert_differs(plan, "photos: /detections/label differs in its names\n");
    assert_exits(1, "harrow diff a/photos/* b/photos/*");
    assert_contains(said, "the attribute 'names' of /detections/label differs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(shards_do_not_show_in_exports),
        scratch_test(coco_s_own_ids_are_kept),
        scratch_test(a_bad_shard_costs_only_its_images),
        scratch_test(diff_compares_images_and_not_shards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
