/* The descriptors that name a record's extra bytes. */
#include <strings.h>

#include "formats/las/envelope.h"

enum { DESCRIPTOR = 192, TYPE_AT = 2, OPTIONS_AT = 3, NAME_AT = 4, DESCRIPTION_AT = 160 };
enum { TEXT = 32, UNTYPED = 0, SCALAR_TYPES = 10, LAST_TYPE = 30 };

/* Starts the description of every extra that Harrow adds. */
static const char mark[] = "Harrow: ";

static const hr_type scalar_types[SCALAR_TYPES] = {HR_U8,  HR_I8,  HR_U16, HR_I16, HR_U32,
                                                   HR_I32, HR_U64, HR_I64, HR_F32, HR_F64};

static unsigned char code_of(hr_type type)
{
    unsigned char code = 1;
    while (code < SCALAR_TYPES && scalar_types[code - 1] != type)
        code++;
    return code;
}

/* SIZE_MAX for an unknown type. Codes from 11 up are pairs and triples. */
static size_t size_of(const unsigned char *descriptor)
{
    size_t code = descriptor[TYPE_AT];
    if (code == UNTYPED)
        return descriptor[OPTIONS_AT];
    if (code > LAST_TYPE)
        return SIZE_MAX;
    return hr_type_size(scalar_types[(code - 1) % SCALAR_TYPES]) * HR_DIVIDE_UP(code, SCALAR_TYPES);
}

/* Readers differ on whether letter case tells names apart. */
static const unsigned char *find(const hr_bytes *descriptors, const char *name, size_t *at)
{
    *at = 0;
    for (size_t i = 0; i < descriptors->count; i += DESCRIPTOR) {
        const unsigned char *descriptor = descriptors->items + i;
        if (strncasecmp((const char *)descriptor + NAME_AT, name, TEXT) == 0)
            return descriptor;
        *at += size_of(descriptor);
    }
    return NULL;
}

static bool can_be_overwritten(const unsigned char *descriptor, unsigned char code)
{
    return code != UNTYPED && descriptor[TYPE_AT] == code && descriptor[OPTIONS_AT] == 0 &&
           memcmp(descriptor + DESCRIPTION_AT, mark, strlen(mark)) == 0;
}

static void spell(char name[TEXT], const char *wanted, unsigned attempt)
{
    char prefix[TEXT] = "";
    if (attempt > 0)
        snprintf(prefix, sizeof prefix, attempt == 1 ? "harrow_" : "harrow%u_", attempt);
    char *end = stpcpy(name, prefix);
    *stpncpy(end, wanted, TEXT - 1 - strlen(prefix)) = '\0';
}

/* Returns its offset. Nothing from `fresh_at` on is overwritten, as that is another new extra. */
static size_t place(hr_bytes *descriptors, const hr_las_extra *extra, unsigned char code,
                    unsigned char options, size_t fresh_at)
{
    unsigned char descriptor[DESCRIPTOR] = {[TYPE_AT] = code, [OPTIONS_AT] = options};
    char *name = (char *)descriptor + NAME_AT;
    size_t at;
    for (unsigned attempt = 0;; attempt++) {
        spell(name, extra->name, attempt);
        const unsigned char *taken = find(descriptors, name, &at);
        if (!taken)
            break;
        if (at < fresh_at && can_be_overwritten(taken, code))
            return at;
    }
    if (code != UNTYPED)
        snprintf((char *)descriptor + DESCRIPTION_AT, TEXT, "%s%.23s", mark, extra->description);
    HR_PUT(descriptors, descriptor);
    return at;
}

/* Drops descriptors of bytes that are not there, and returns how many bytes the rest cover. */
static size_t trim(hr_bytes *descriptors, size_t size)
{
    size_t covered = 0, end = 0;
    while (end + DESCRIPTOR <= descriptors->count &&
           size_of(descriptors->items + end) <= size - covered) {
        covered += size_of(descriptors->items + end);
        end += DESCRIPTOR;
    }
    descriptors->count = end;
    return covered;
}

/* Untyped bytes have their count in place of the options, where laspy still looks for the bits that
 * announce a scale and an offset. */
static unsigned char untyped_piece(size_t bytes)
{
    enum { SCALE_AND_OFFSET_BITS = 8 | 16 };
    unsigned char piece = (unsigned char)HR_MIN(bytes, UINT8_MAX);
    while (piece & SCALE_AND_OFFSET_BITS)
        piece--;
    return piece;
}

void hr_las_describe_extras(hr_bytes *descriptors, size_t *size, const hr_las_extra *extras,
                            size_t count, size_t *at)
{
    size_t old_size = *size;
    for (size_t covered = trim(descriptors, old_size); covered < old_size;) {
        unsigned char piece = untyped_piece(old_size - covered);
        place(descriptors, &(hr_las_extra){.name = "ExtraBytes"}, UNTYPED, piece, 0);
        covered += piece;
    }
    for (size_t i = 0; i < count; i++) {
        at[i] = place(descriptors, &extras[i], code_of(extras[i].type), 0, old_size);
        *size = HR_MAX(*size, at[i] + hr_type_size(extras[i].type));
    }
}
