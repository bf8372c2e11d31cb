/* The readers of MCAP and SQLite: whatever is left of a file gives only true messages. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/random.h"
#include "formats/bag/bag.h"
#include "formats/bag/cdr.h"
#include "formats/bag/writer.h"
#include "formats/hash.h"
#include "tests/support/testing.h"

#define SEEDS HARROW_SOURCE_DIR "/tests/fuzz/corpus/bag/"

typedef struct {
    HR_LIST(hr_message_entry) entries;
    HR_LIST(uint64_t) hashes; /* of those that can be fetched */
    bool is_damaged;
} contents;

static bool wants_images(void *context, const hr_topic *topic)
{
    (void)context;
    return topic->kind == HR_RAW_IMAGES;
}

static bool take(void *context, const hr_topic *topic, const hr_message_entry *entry)
{
    (void)topic;
    HR_PUSH(((contents *)context)->entries, *entry);
    return true;
}

static contents read_images(const char *path)
{
    contents found = {0};
    hr_error error;
    hr_bag *bag;
    assert_ok(hr_bag_open(path, (hr_bag_settings){0}, &bag, &error));
    hr_status status = hr_bag_scan(bag, &(hr_bag_visitor){wants_images, take, &found}, &error);
    found.is_damaged = status != HR_OK || hr_bag_damage(bag);
    for (size_t i = 0; i < found.entries.count; i++) {
        hr_span message;
        assert_ok(hr_bag_fetch(bag, found.entries.items[i].place, &message, &error));
        if (message.data)
            HR_PUSH(found.hashes, hr_hash(message.data, message.size, 0));
        found.is_damaged |= !message.data;
    }
    hr_bag_close(bag);
    return found;
}

static void free_contents(contents *found)
{
    free(found->entries.items);
    free(found->hashes.items);
}

static void check_every_cut(const char *seed, const contents *whole)
{
    size_t size, before = whole->hashes.count;
    char *bytes = read_file(seed, &size);
    write_file("cut", bytes, size);
    while (size-- > 0) {
        assert_int_equal(truncate("cut", (off_t)size), 0);
        contents left = read_images("cut");
        assert_true(left.is_damaged);
        assert_int_equal(left.hashes.count, left.entries.count);
        assert_true(left.hashes.count <= before);
        for (size_t i = 0; i < left.hashes.count; i++)
            assert_int_equal(left.hashes.items[i], whole->hashes.items[i]);
        before = left.hashes.count;
        free_contents(&left);
        size -= HR_MIN(size, size % 13);
    }
    free(bytes);
}

static void a_file_cut_anywhere_gives_its_first_messages(void **state)
{
    (void)state;
    static const char *const seeds[] = {
        SEEDS "unchunked.mcap",    SEEDS "lz4.mcap",  SEEDS "zstd.mcap",
        SEEDS "indexed-none.mcap", SEEDS "plain.db3", SEEDS "indexed-message.mcap",
    };
    contents whole = read_images(seeds[0]);
    assert_int_equal(whole.hashes.count, 6);
    assert_false(whole.is_damaged);
    for (size_t i = 0; i < HR_COUNT_OF(seeds); i++)
        check_every_cut(seeds[i], &whole);
    free_contents(&whole);
}

/* Each message fills a chunk. Images and other messages take turns. */
static hr_bytes write_chunks(uint64_t hashes[3])
{
    hr_bytes file = {0}, message = {0};
    hr_random random = {1};
    hr_bag_writer *writer = hr_bag_writer_create(&file);
    int topics[] = {hr_bag_add_topic(writer, "/image", "sensor_msgs/msg/Image"),
                    hr_bag_add_topic(writer, "/odom", "nav_msgs/msg/Odometry")};
    for (int64_t i = 0; i < 5; i++) {
        hr_cdr_begin(&message);
        hr_put_header(&message, i * 700000000 - 1, "camera");
        while (message.count < 1 << 20)
            hr_cdr_put_number(&message, hr_random_bits(&random), 8);
        hashes[i / 2] = i % 2 ? hashes[i / 2] : hr_hash(message.items, message.count, 0);
        hr_bag_write(writer, topics[i % 2], i, &message);
    }
    hr_bag_finish(writer, "a.mcap", &message);
    hr_bag_writer_destroy(writer);
    free(message.items);
    return file;
}

static void spoil_second_chunk(hr_bytes *file)
{
    unsigned char *codec = memmem(file->items + (1 << 20), 1 << 20, "\4\0\0\0zstd", 8);
    assert_non_null(codec);
    memset(codec - 37, 0xff, 64);
}

static void the_index_leads_past_other_topics_chunks(void **state)
{
    (void)state;
    uint64_t hashes[3] = {0};
    hr_bytes file = write_chunks(hashes);
    spoil_second_chunk(&file);
    write_file("a.mcap", file.items, file.count);
    contents found = read_images("a.mcap");
    assert_false(found.is_damaged);
    assert_int_equal(found.hashes.count, 3);
    assert_memory_equal(found.hashes.items, hashes, sizeof hashes);
    for (int64_t i = 0; i < 3; i++) {
        assert_int_equal(found.entries.items[i].stamp, i * 1400000000 - 1);
        assert_int_equal(found.entries.items[i].logged, 2 * i);
    }
    free_contents(&found);

    /* A summary that fails its checksum is not trusted. */
    file.items[file.count - 200] ^= 1;
    write_file("a.mcap", file.items, file.count);
    found = read_images("a.mcap");
    assert_true(found.is_damaged);
    assert_int_equal(found.hashes.count, 1);
    free_contents(&found);
    free(file.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_file_cut_anywhere_gives_its_first_messages),
        scratch_test(the_index_leads_past_other_topics_chunks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
