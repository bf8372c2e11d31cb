#include "formats/convert.h"

#include <math.h>

#include "formats/float16.h"

enum { BLOCK = 512 };

static const struct {
    int64_t least;
    uint64_t most;
} ranges[] = {
    [HR_U8] = {0, UINT8_MAX},   [HR_I8] = {INT8_MIN, INT8_MAX},
    [HR_U16] = {0, UINT16_MAX}, [HR_I16] = {INT16_MIN, INT16_MAX},
    [HR_U32] = {0, UINT32_MAX}, [HR_I32] = {INT32_MIN, INT32_MAX},
    [HR_U64] = {0, UINT64_MAX}, [HR_I64] = {INT64_MIN, INT64_MAX},
};

static bool is_integer(hr_type type)
{
    return type <= HR_I64;
}

#define CAST_ALL(from_type, to_type)                                                               \
    for (size_t i = 0; i < count; i++)                                                             \
        ((to_type *)to)[i] = (to_type)((const from_type *)from)[i];                                \
    break

/* A uint64 keeps its bits. */
static void widen_integers(const void *from, hr_type type, size_t count, int64_t *to)
{
    switch (type) {
    case HR_U8:
        CAST_ALL(uint8_t, int64_t);
    case HR_I8:
        CAST_ALL(int8_t, int64_t);
    case HR_U16:
        CAST_ALL(uint16_t, int64_t);
    case HR_I16:
        CAST_ALL(int16_t, int64_t);
    case HR_U32:
        CAST_ALL(uint32_t, int64_t);
    case HR_I32:
        CAST_ALL(int32_t, int64_t);
    default:
        CAST_ALL(int64_t, int64_t);
    }
}

static void narrow_integers(const int64_t *from, size_t count, void *to, hr_type type)
{
    switch (hr_type_size(type)) {
    case 1:
        CAST_ALL(int64_t, uint8_t);
    case 2:
        CAST_ALL(int64_t, uint16_t);
    case 4:
        CAST_ALL(int64_t, uint32_t);
    default:
        CAST_ALL(int64_t, uint64_t);
    }
}

static void widen_to_doubles(const void *from, hr_type type, size_t count, double *to)
{
    int64_t integers[BLOCK];
    switch (type) {
    case HR_F16:
        for (size_t i = 0; i < count; i++)
            to[i] = hr_from_float16(((const uint16_t *)from)[i]);
        break;
    case HR_F32:
        CAST_ALL(float, double);
    case HR_F64:
        CAST_ALL(double, double);
    case HR_U64:
        CAST_ALL(uint64_t, double);
    default:
        widen_integers(from, type, count, integers);
        from = integers;
        CAST_ALL(int64_t, double);
    }
}

static int64_t clamp_integer(int64_t value, bool is_unsigned, hr_type type)
{
    if (value < 0 && !is_unsigned)
        return HR_MAX(value, ranges[type].least);
    return (int64_t)HR_MIN((uint64_t)value, ranges[type].most);
}

static int64_t clamp_double(double value, hr_type type)
{
    if (isnan(value))
        return 0;
    if (value <= (double)ranges[type].least)
        return ranges[type].least;
    if (value >= (double)ranges[type].most)
        return (int64_t)ranges[type].most;
    return value < 0 ? (int64_t)value : (int64_t)(uint64_t)value;
}

static void convert_to_integers(const void *from, hr_type from_type, size_t count, void *to,
                                hr_type to_type)
{
    int64_t integers[BLOCK];
    if (is_integer(from_type)) {
        widen_integers(from, from_type, count, integers);
        for (size_t i = 0; i < count; i++)
            integers[i] = clamp_integer(integers[i], from_type == HR_U64, to_type);
    } else {
        double doubles[BLOCK];
        widen_to_doubles(from, from_type, count, doubles);
        for (size_t i = 0; i < count; i++)
            integers[i] = clamp_double(doubles[i], to_type);
    }
    narrow_integers(integers, count, to, to_type);
}

static void convert_to_short_floats(const void *from, hr_type from_type, size_t count, void *to,
                                    hr_type to_type)
{
    double doubles[BLOCK];
    float spare[BLOCK];
    float *floats = to_type == HR_F32 ? to : spare;
    widen_to_doubles(from, from_type, count, doubles);
    for (size_t i = 0; i < count; i++)
        floats[i] = (float)doubles[i];
    if (to_type == HR_F16)
        hr_to_float16(floats, count, to);
}

void hr_convert(const void *from, hr_type from_type, size_t count, void *to, hr_type to_type)
{
    for (size_t done = 0; done < count; done += BLOCK) {
        const void *in = (const char *)from + done * hr_type_size(from_type);
        void *out = (char *)to + done * hr_type_size(to_type);
        size_t block = HR_MIN(count - done, BLOCK);
        if (is_integer(to_type))
            convert_to_integers(in, from_type, block, out, to_type);
        else if (to_type == HR_F64)
            widen_to_doubles(in, from_type, block, out);
        else
            convert_to_short_floats(in, from_type, block, out, to_type);
    }
}
