/* Protocol Buffers' wire format, as far as reading an ONNX file needs it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The unread fields of a message, or the bytes of a string. */
typedef struct {
    const uint8_t *next, *end;
    bool *damaged; /* shared by a message and all within it */
} hr_message;

typedef struct {
    uint64_t number;
    uint64_t integer;
    hr_message content; /* empty unless the field is a message or a string */
} hr_wire_field;

/* False at the end, and once anything has turned out to be damaged. */
bool hr_next_field(hr_message *message, hr_wire_field *field);

/* The first field of that number, or one that is empty and numbered 0. */
hr_wire_field hr_find_field(hr_message message, uint64_t number);

/* The string in that field, or "", for the caller to free. */
char *hr_field_text(hr_message message, uint64_t number);
