#include "terminal/filter.h"

#include "terminal/sequences.h"

enum {
    CANCEL = 0x18,
    SUBSTITUTE = 0x1a,
    ESCAPE = 0x1b,
    DELETE = 0x7f,
};

static const char REPLACEMENT[] = "\xef\xbf\xbd";

static void begin(struct filter *filter, int state, bool is_dropped)
{
    filter->state = state;
    filter->length = 0;
    filter->is_dropped = is_dropped;
}

static void collect(struct filter *filter, const void *bytes, size_t length)
{
    filter->is_dropped |= length > FILTER_MAX_SEQUENCE_BYTES - filter->length;
    if (!filter->is_dropped) {
        memcpy(filter->body + filter->length, bytes, length);
        filter->length += length;
    }
}

/* Ends the sequence, and says whether its body is to be looked at. */
static bool finish(struct filter *filter)
{
    filter->state = FILTER_TEXT;
    filter->body[filter->length] = '\0';
    return !filter->is_dropped;
}

static void take_escape(struct filter *filter, char byte, struct buffer *out)
{
    if (filter->length == 0 && byte == '[') {
        begin(filter, FILTER_CONTROL, false);
    } else if (filter->length == 0 && strchr("]P_^Xk", byte) != NULL) {
        begin(filter, FILTER_STRING, byte != ']');
    } else {
        collect(filter, &byte, 1);
        if (byte >= '0' && finish(filter))
            sequence_escape(&filter->modes, filter->body, out);
    }
}

static void take_printable(struct filter *filter, char byte, struct buffer *out)
{
    switch (filter->state) {
    case FILTER_TEXT:
        buffer_append(out, &byte, 1);
        break;
    case FILTER_CONTROL:
        collect(filter, &byte, 1);
        if (byte >= '@' && finish(filter))
            sequence_control(&filter->modes, filter->body, out);
        break;
    case FILTER_STRING:
        collect(filter, &byte, 1);
        break;
    case FILTER_STRING_ESCAPE:
        if (byte != '\\') {
            begin(filter, FILTER_ESCAPE, false);
            take_escape(filter, byte, out);
        } else if (finish(filter)) {
            sequence_command(&filter->modes, filter->body, "\033\\", out);
        }
        break;
    case FILTER_ESCAPE:
        take_escape(filter, byte, out);
        break;
    }
}

/* Of the single controls, only BEL to CR pass. ENQ, for one, has a terminal type its answerback. */
static void take_control(struct filter *filter, char byte, struct buffer *out)
{
    bool is_in_string = filter->state == FILTER_STRING;
    if (byte == ESCAPE && is_in_string) {
        filter->state = FILTER_STRING_ESCAPE;
    } else if (byte == ESCAPE) {
        begin(filter, FILTER_ESCAPE, false);
    } else if (byte == CANCEL || byte == SUBSTITUTE) {
        filter->state = FILTER_TEXT;
    } else if (byte == '\a' && is_in_string) {
        if (finish(filter))
            sequence_command(&filter->modes, filter->body, "\a", out);
    } else if (byte >= '\a' && byte <= '\r' && !is_in_string) {
        buffer_append(out, &byte, 1);
    }
}

static void take_wide(struct filter *filter, const void *bytes, size_t length, struct buffer *out)
{
    if (filter->state == FILTER_STRING) {
        collect(filter, bytes, length);
    } else {
        filter->state = FILTER_TEXT;
        buffer_append(out, bytes, length);
    }
}

/* Leaves out overlong forms, surrogates, what lies beyond Unicode, and the C1 controls. */
static bool continues_character(const struct filter *filter, unsigned char byte)
{
    unsigned char lead = filter->character_length == 1 ? filter->character[0] : 0;
    unsigned char lowest = lead == 0xc2 || lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned char highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    return byte >= lowest && byte <= highest;
}

static void continue_character(struct filter *filter, unsigned char byte, struct buffer *out)
{
    unsigned char lead = filter->character[0];
    size_t whole = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    filter->character[filter->character_length++] = byte;
    if (filter->character_length == whole) {
        filter->character_length = 0;
        take_wide(filter, filter->character, whole, out);
    }
}

static void take_byte(struct filter *filter, unsigned char byte, struct buffer *out)
{
    if (filter->character_length > 0) {
        if (continues_character(filter, byte)) {
            continue_character(filter, byte, out);
            return;
        }
        filter->character_length = 0;
        take_wide(filter, REPLACEMENT, strlen(REPLACEMENT), out);
    }
    if (byte < ' ' || byte == DELETE)
        take_control(filter, (char)byte, out);
    else if (byte < DELETE)
        take_printable(filter, (char)byte, out);
    else if (byte >= 0xc2 && byte <= 0xf4)
        filter->character[filter->character_length++] = byte;
    else
        take_wide(filter, REPLACEMENT, strlen(REPLACEMENT), out);
}

void filter_feed(struct filter *filter, const char *bytes, size_t length, struct buffer *out)
{
    for (size_t index = 0; index < length; index++)
        take_byte(filter, (unsigned char)bytes[index], out);
}
