#include "formats/onnx/wire.h"

#include <string.h>

#include "base/memory.h"

enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5 };

static uint64_t take_varint(hr_message *message)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && message->next < message->end; shift += 7) {
        uint8_t byte = *message->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    *message->damaged = true;
    return 0;
}

static void skip(hr_message *message, uint64_t bytes)
{
    if (bytes > (uint64_t)(message->end - message->next))
        *message->damaged = true;
    else
        message->next += bytes;
}

bool hr_next_field(hr_message *message, hr_wire_field *field)
{
    if (message->next == message->end || *message->damaged)
        return false;
    uint64_t tag = take_varint(message);
    *field = (hr_wire_field){.number = tag >> 3, .content.damaged = message->damaged};
    uint64_t kind = tag & 7;
    if (kind == VARINT) {
        field->integer = take_varint(message);
    } else if (kind == DELIMITED) {
        uint64_t bytes = take_varint(message);
        field->content.next = message->next;
        skip(message, bytes);
        field->content.end = message->next;
    } else if (kind == FIXED_64 || kind == FIXED_32) {
        skip(message, kind == FIXED_64 ? 8 : 4);
    } else {
        *message->damaged = true;
    }
    *message->damaged |= field->number == 0;
    return !*message->damaged;
}

hr_wire_field hr_find_field(hr_message message, uint64_t number)
{
    for (hr_wire_field field; hr_next_field(&message, &field);)
        if (field.number == number)
            return field;
    return (hr_wire_field){.content.damaged = message.damaged};
}

char *hr_field_text(hr_message message, uint64_t number)
{
    hr_message text = hr_find_field(message, number).content;
    return hr_must(text.next ? strndup((const char *)text.next, (size_t)(text.end - text.next))
                             : strdup(""));
}
