/* Byte-level knowledge of text that the decoder, the encoder and the line reader share. */
#ifndef JSON_TEXT_H
#define JSON_TEXT_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define UTF8_REPLACEMENT "\xEF\xBF\xBD"
#define UTF8_BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* The length of the well-formed character at `text`, or 0 if a stray byte is there. */
size_t utf8_character_length(const char *text, const char *end);

/* The first stray byte, or `end`. */
const char *utf8_find_stray(const char *text, const char *end);

void utf8_append(struct buffer *buffer, uint32_t code_point);

static inline bool utf8_has_byte_order_mark(const char *text, const char *end)
{
    return end - text >= 3 && memcmp(text, UTF8_BYTE_ORDER_MARK, 3) == 0;
}

/* Skips printable ASCII that stands for itself in a JSON string. Most of an agent's output is
 * such text, so this looks at 16 bytes at a time. */
static inline const char *json_skip_plain(const char *text, const char *end)
{
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    typedef signed char block __attribute__((vector_size(16)));
    for (; end - text >= 16; text += 16) {
        block bytes;
        memcpy(&bytes, text, sizeof bytes);
        /* Bytes from 0x80 up are negative, so the first comparison catches them too. */
        block special = (bytes < 0x20) | (bytes == 0x7F) | (bytes == '"') | (bytes == '\\');
        uint64_t halves[2];
        memcpy(halves, &special, sizeof halves);
        if (halves[0] != 0)
            return text + (__builtin_ctzll(halves[0]) / 8);
        if (halves[1] != 0)
            return text + 8 + (__builtin_ctzll(halves[1]) / 8);
    }
#endif
    static const bool is_plain[256] = {
        [' ' ... '!'] = true, ['#' ... '['] = true, [']' ... '~'] = true};
    while (text < end && is_plain[(unsigned char)*text])
        text++;
    return text;
}

#endif
