/* The input is parsed twice: as it is, and with its entries' checksums put right, so that the
 * fuzzer gets past them. */
#include <stdlib.h>
#include <string.h>

#include "formats/hash.h"
#include "run/folder/ledger.h"
#include "tests/fuzz/fuzz.h"

static void parse(const uint8_t *data, size_t size)
{
    hr_ledger ledger;
    hr_error error;
    size_t counts[HR_STATE_COUNT];
    if (hr_ledger_parse(data, size, &ledger, &error) == HR_OK)
        hr_ledger_count(&ledger, counts);
    for (size_t i = 0; i < ledger.sections.count; i++) {
        const hr_section *section = ledger.sections.items[i];
        for (size_t j = 0; j < section->records.count; j++) {
            const hr_record *record = &section->records.items[j];
            if (hr_section_find(section, record->name) != record)
                abort();
            free(hr_input_path(section, record));
        }
    }
    hr_ledger_free(&ledger);
}

static void repair_checksums(uint8_t *data, size_t size)
{
    uint32_t head[2];
    for (size_t at = strlen("harrow ledger 1\n"); at + sizeof head <= size;
         at += sizeof head + head[0]) {
        memcpy(head, data + at, sizeof head);
        if (head[0] > size - at - sizeof head)
            return;
        head[1] = (uint32_t)hr_hash(data + at + sizeof head, head[0], 0);
        memcpy(data + at, head, sizeof head);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(data, size);
    hr_bytes copy = {0};
    hr_put(&copy, data, size);
    repair_checksums(copy.items, size);
    parse(copy.items, size);
    free(copy.items);
    return 0;
}
