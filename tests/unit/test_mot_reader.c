#include <stdlib.h>
#include <string.h>

#include "formats/mot_reader.h"
#include "tests/support/testing.h"

static hr_error error;

static void assert_is_the_clean_file(float second_score)
{
    const hr_mot_box expected[] = {{1, {10.5F, 20, 40.75F, 60}, second_score == 1 ? 1 : 0.5F},
                                   {12, {-3, 4, 2, 10}, second_score}};
    hr_mot_boxes boxes;
    assert_ok(hr_mot_read("boxes.txt", &boxes, &error));
    assert_int_equal(boxes.count, 2);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(boxes.items[i].frame, expected[i].frame);
        assert_memory_equal(boxes.items[i].box, expected[i].box, sizeof expected[i].box);
        assert_true(boxes.items[i].score == expected[i].score);
    }
    free(boxes.items);
}

static void files_as_people_save_them_give_the_clean_result(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "1,-1,10.5,20,30.25,40,0.5,-1,-1,-1\n12,-1,-3,4,5,6,0.25,-1,-1,-1\n",
        ("\xef\xbb\xbf"
         "1,-1,10.5,20,30.25,40,0.5\r\n\r\n12,-1,-3,4,5,6,0.25"),
        "1,-1,10.5,20,30.25,40,0.5\r12,-1,-3,4,5,6,0.25\r",
        "1, 7, 10.5, 20, 30.25, 40, .5,\n 12 ,8 ,-3 ,4 ,5 ,6 ,0.25 ,\n,,,,,,\n",
        "1;-1;10,5;20;30,25;40;0,5\n12;-1;-3;4;5;6;0,25\n",
        "1\t\t10,5\t20\t30,25\t40\t0,5\n12\t\t-3\t4\t5\t6\t0,25\n",
        "  1  -1  10.5 20 30.25 40 0.5 \n 12  -1  -3   4  5     6  0.25\n",
        "1.0e+00 -1.0e+00 1.05e+01 2e+01 3.025e+01 4e+01 5e-01\n1.2e+01 nan -3 4 5 6 2.5e-01\n",
        "\"1\",\"a\",\"10.5\",\"20\",\"30.25\",\"40\",\"0.5\"\n12,,-3,4,5,6,0.25,person\n",
        ("Camera 2, right\n# first take\nFrame,ID,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n"
         "1,-1,10.5,20,30.25,40,0.5\n# a note\n12,-1,-3,4,5,6,0.25\n"),
    };
    for (size_t i = 0; i < HR_COUNT_OF(texts); i++) {
        write_text_file("boxes.txt", texts[i]);
        assert_is_the_clean_file(0.25F);
    }
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        unsigned char wide[256] = {big_endian ? 0xfe : 0xff, big_endian ? 0xff : 0xfe};
        for (size_t i = 0; texts[0][i]; i++)
            wide[2 + 2 * i + big_endian] = (unsigned char)texts[0][i];
        write_file("boxes.txt", wide, 2 + 2 * strlen(texts[0]));
        assert_is_the_clean_file(0.25F);
    }
}

static void boxes_without_scores_are_certain(void **state)
{
    (void)state;
    write_text_file("boxes.txt", "1,1,10.5,20,30.25,40\n12,2,-3,4,5,6\n");
    assert_is_the_clean_file(1);
    write_text_file("boxes.txt", "1,1,10.5,20,30.25,40,-1,-1,-1,-1\n12,2,-3,4,5,6,-1,-1,-1,-1\n");
    assert_is_the_clean_file(1);
}

static void an_empty_file_has_no_boxes(void **state)
{
    (void)state;
    hr_mot_boxes boxes;
    write_text_file("boxes.txt", "");
    assert_ok(hr_mot_read("boxes.txt", &boxes, &error));
    assert_int_equal(boxes.count, 0);
}

static void faults_are_named_with_their_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"0,-1,1,2,3,4,1\n", "line 1: the frame is 0"},
        {"1.5,-1,1,2,3,4,1\n", "line 1: the frame is 1.5"},
        {"1,-1,1,2,3,4,1\r\n\r\n2,-1,1,2\r\n", "line 3: the width is missing"},
        {"1,-1,1,2,3,4,1\n2,-1,1,2,3,4", "line 2: the score is missing"},
        {"1,-1,1,nan,3,4,1\n", "the top is 'nan'"},
        {"1,-1,1,2,3px,4,1\n", "the width is '3px'"},
        {"1,-1,1,2,3,1e300,1\n", "the height is '1e300'"},
        {"1,-1,1,2,-3,4,1\n", "-3 wide"},
        {"1,-1,10,5,20,5,30,5,40,5,0,9,-1,-1,-1\n", "decimal"},
        {"frame,id,x1,y1,x2,y2,score\n1,1,1,2,3,4,1\n", "line 1: the header names other"},
        {"id,frame,x,y,w,h,score\n1,1,1,2,3,4,1\n", "line 1: the header names other"},
        {",frame,id,x,y,w,h\n0,1,1,1,2,3,4\n", "line 1: the header names other"},
        {"1,-1,1,2,3,4,1\nthe,end,is,not,a,box,at all\n", "line 2: the frame is 'the'"},
        {"img1.jpg,-1,1,2,3,4,1\n", "line 1: the frame is 'img1.jpg'"},
        {"These are notes\non a video.\n", "no boxes"},
    };
    hr_mot_boxes boxes;
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        write_text_file("boxes.txt", cases[i][0]);
        assert_fails(hr_mot_read("boxes.txt", &boxes, &error), HR_BAD_INPUT, cases[i][1]);
        assert_contains(error.text, "boxes.txt");
        free(boxes.items);
    }
    write_file("boxes.txt", "PK\3\4\0\0", 6);
    assert_fails(hr_mot_read("boxes.txt", &boxes, &error), HR_BAD_INPUT, "not MOT text");
    assert_fails(hr_mot_read("absent.txt", &boxes, &error), HR_BAD_INPUT, "cannot open absent.txt");
    assert_fails(hr_mot_read(".", &boxes, &error), HR_BAD_INPUT, "directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(files_as_people_save_them_give_the_clean_result),
        scratch_test(boxes_without_scores_are_certain),
        scratch_test(an_empty_file_has_no_boxes),
        scratch_test(faults_are_named_with_their_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
