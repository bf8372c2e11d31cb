#include "report/html.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/text_output.h"

/* The code point, if the valid UTF-8 starts with one that reorders the text after it; else 0. */
static unsigned direction_mark(const unsigned char *text)
{
    unsigned code = text[0] == 0xe2 ? 0x2000U | (text[1] & 63U) << 6 | (text[2] & 63U) : 0;
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

static void put_escaped(hr_bytes *html, const char *text)
{
    hr_bytes valid = {0};
    hr_put_as_utf8(&valid, text);
    for (const unsigned char *next = valid.items; *next; next++) {
        unsigned mark = direction_mark(next);
        if (mark) {
            char spelt[16];
            snprintf(spelt, sizeof spelt, "\\u%04x", mark);
            hr_put_words(html, spelt);
            next += 2;
        } else if (*next < ' ' || *next == 0x7f) {
            hr_html(html, "&#%d;", *next == 0x7f ? 0x2421 : 0x2400 + *next); /* its picture */
        } else if (strchr("<>&\"'", *next)) {
            hr_html(html, "&#%d;", *next);
        } else {
            HR_PUSH(*html, *next);
        }
    }
    free(valid.items);
}

static void put_real(hr_bytes *html, const char *conversion, size_t length, double number)
{
    char format[16], text[64];
    snprintf(format, sizeof format, "%.*s", (int)length, conversion);
    snprintf(text, sizeof text, format, number);
    hr_put_words(html, text);
}

void hr_html(hr_bytes *html, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *mark; (mark = strchr(format, '%'));) {
        hr_put(html, format, (size_t)(mark - format));
        size_t length = 2 + strspn(mark + 1, "0123456789.z");
        char kind = mark[length - 1];
        if (kind == '%')
            HR_PUSH(*html, '%');
        else if (kind == 's')
            put_escaped(html, va_arg(arguments, const char *));
        else if (kind == 'd')
            hr_put_signed(html, va_arg(arguments, int));
        else if (kind == 'u')
            hr_put_unsigned(html, va_arg(arguments, size_t));
        else
            put_real(html, mark, length, va_arg(arguments, double));
        format = mark + length;
    }
    hr_put_words(html, format);
    va_end(arguments);
}

static int whole(double number)
{
    return (int)lrint(fmax(-99999, fmin(number, 99999)));
}

void hr_html_path_to(hr_bytes *html, char command, double x, double y)
{
    HR_PUSH(*html, (unsigned char)command);
    hr_put_signed(html, whole(x));
    HR_PUSH(*html, ' ');
    hr_put_signed(html, whole(y));
}

void hr_html_base64(hr_bytes *html, const hr_bytes *data)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = 4 * HR_DIVIDE_UP(data->count, 3);
    html->items = hr_grow(html->items, &html->capacity, html->count + size, 1);
    unsigned char *out = html->items + html->count;
    html->count += size;
    for (size_t at = 0; at < data->count; at += 3) {
        size_t left = data->count - at;
        const unsigned char *in = data->items + at;
        int bits = in[0] << 16 | (left > 1 ? in[1] << 8 : 0) | (left > 2 ? in[2] : 0);
        for (size_t i = 0; i < 4; i++)
            *out++ = i <= left ? digits[bits >> (18 - 6 * i) & 63] : '=';
    }
}

hr_short_text hr_grouped_text(uint64_t number)
{
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    hr_short_text out = {{0}};
    char *next = out.text;
    for (int i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return out;
}

hr_short_text hr_seconds_text(double seconds)
{
    if (seconds >= 0.9995 || seconds == 0)
        return hr_duration_text(seconds);
    hr_short_text out;
    snprintf(out.text, sizeof out.text, seconds < 0.00995 ? "%.1f ms" : "%.0f ms", 1e3 * seconds);
    return out;
}

hr_short_text hr_number_text(double number)
{
    hr_short_text out;
    bool is_long = fabs(number) >= 99.5 && fabs(number) < 1e9;
    snprintf(out.text, sizeof out.text, is_long ? "%.0f" : "%.3g", number + 0.0);
    return out;
}

double hr_round_step(double limit)
{
    double power = pow(10, floor(log10(limit)));
    return power * (limit >= 5 * power ? 5 : limit >= 2 * power ? 2 : 1);
}

void hr_show_axis(hr_bytes *html, double span, bool in_seconds)
{
    double unit = !in_seconds || span < 300 ? 1 : span < 3 * 3600 ? 60 : 3600;
    const char *name = !in_seconds ? "rows" : unit == 1 ? "s" : unit == 60 ? "min" : "h";
    double step = fmax(hr_round_step(span / unit / 2.5), in_seconds ? 0 : 1);
    hr_html(html, "<span></span><div class=axis>");
    for (int i = 0; i * step * unit < 0.92 * span; i++)
        hr_html(html, "<span style=\"left:%.1f%%\">%.9g %s</span>", 100 * i * step * unit / span,
                i * step, name);
    hr_html(html, "</div>");
}
