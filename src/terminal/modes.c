#include "terminal/modes.h"

#include "base/memory.h"

#include <stdio.h>

enum {
    ALTERNATE_SCREEN = 1049,
    KEYBOARD_FLAGS = 31,
    KEYBOARD_ADD = 2,
    KEYBOARD_REMOVE = 3,
};

static const struct {
    unsigned number;
    bool is_on_by_default;
} private_modes[] = {
    {2026, false}, /* synchronized output: first, since it would hold back the rest */
    {1, false},    /* cursor keys */
    {7, true},     /* wrapping */
    {12, false},   /* a blinking cursor */
    {25, true},    /* a visible cursor */
    {1000, false}, /* the mouse: clicks, */
    {1002, false}, /* drags, */
    {1003, false}, /* moves, */
    {1006, false}, /* their encoding, */
    {1007, false}, /* and the wheel as arrows */
    {1004, false}, /* reports of focus */
    {2004, false}, /* bracketed paste */
    {2027, false}, /* grapheme clusters */
    {2031, false}, /* reports of the colour scheme */
};

static void append_csi(struct buffer *out, const char *prefix, unsigned number, const char *final)
{
    char text[32];
    snprintf(text, sizeof text, "\033[%s%u%s", prefix, number, final);
    buffer_append_text(out, text);
}

static void append_switch(struct buffer *out, unsigned number, bool is_on)
{
    append_csi(out, "?", number, is_on ? "h" : "l");
}

void modes_switch(struct modes *modes, unsigned number, bool is_on, struct buffer *out)
{
    bool is_screen = number == ALTERNATE_SCREEN || number == 1047 || number == 47;
    if (is_screen && is_on != modes->is_alternate) {
        if (!is_on)
            modes_pop_keyboard(modes, KEYBOARD_STACK_DEPTH, out);
        modes->is_alternate = is_on;
        append_switch(out, ALTERNATE_SCREEN, is_on);
    }
    for (size_t index = 0; index < COUNT_OF(private_modes); index++) {
        if (private_modes[index].number != number)
            continue;
        modes->switched &= ~(1U << index);
        if (is_on != private_modes[index].is_on_by_default)
            modes->switched |= 1U << index;
        append_switch(out, number, is_on);
    }
}

void modes_push_keyboard(struct modes *modes, unsigned flags, struct buffer *out)
{
    struct keyboard_stack *stack = &modes->keyboards[modes->is_alternate];
    if (stack->depth == KEYBOARD_STACK_DEPTH)
        modes_pop_keyboard(modes, 1, out);
    stack->flags[stack->depth++] = flags & KEYBOARD_FLAGS;
    append_csi(out, ">", flags & KEYBOARD_FLAGS, "u");
}

/* What lies deeper is the shell's. */
void modes_pop_keyboard(struct modes *modes, unsigned count, struct buffer *out)
{
    struct keyboard_stack *stack = &modes->keyboards[modes->is_alternate];
    count = count < stack->depth ? count : stack->depth;
    stack->depth -= count;
    if (count > 0)
        append_csi(out, "<", count, "u");
}

void modes_set_keyboard(struct modes *modes, unsigned flags, unsigned how, struct buffer *out)
{
    const struct keyboard_stack *stack = &modes->keyboards[modes->is_alternate];
    unsigned old = stack->depth > 0 ? stack->flags[stack->depth - 1] : 0;
    if (how == KEYBOARD_ADD)
        flags |= old;
    else if (how == KEYBOARD_REMOVE)
        flags = old & ~flags;
    modes_pop_keyboard(modes, 1, out);
    modes_push_keyboard(modes, flags, out);
}

static void append_switched(const struct modes *modes, bool to_default, struct buffer *out)
{
    for (size_t index = 0; index < COUNT_OF(private_modes); index++) {
        if (modes->switched & (1U << index)) {
            bool is_on = private_modes[index].is_on_by_default == to_default;
            append_switch(out, private_modes[index].number, is_on);
        }
    }
}

static bool has_margins(const struct modes *modes)
{
    return modes->margins[0] != 0 || modes->margins[1] != 0;
}

void modes_undo(const struct modes *modes, struct buffer *out)
{
    append_switched(modes, true, out);
    struct modes left = *modes;
    modes_switch(&left, ALTERNATE_SCREEN, false, out);
    modes_pop_keyboard(&left, KEYBOARD_STACK_DEPTH, out);
    if (has_margins(modes))
        buffer_append_text(out, "\0337\033[r\0338");
    if (modes->other_keys != 0)
        buffer_append_text(out, "\033[>4m");
    if (modes->cursor_shape != 0)
        buffer_append_text(out, "\033[0 q");
    if (modes->has_keypad)
        buffer_append_text(out, "\033>");
    if (modes->has_progress)
        buffer_append_text(out, "\033]9;4;0\a");
    /* Colours, the character set, and an open link. */
    buffer_append_text(out, "\033[0m\033(B\033]8;;\033\\");
}

static void append_keyboard(const struct keyboard_stack *stack, struct buffer *out)
{
    for (unsigned index = 0; index < stack->depth; index++)
        append_csi(out, ">", stack->flags[index], "u");
}

void modes_redo(const struct modes *modes, struct buffer *out)
{
    append_keyboard(&modes->keyboards[false], out);
    if (modes->is_alternate) {
        append_switch(out, ALTERNATE_SCREEN, true);
        append_keyboard(&modes->keyboards[true], out);
    }
    if (has_margins(modes)) {
        char text[48];
        snprintf(text, sizeof text, "\0337\033[%u;%ur\0338", modes->margins[0], modes->margins[1]);
        buffer_append_text(out, text);
    }
    if (modes->other_keys != 0)
        append_csi(out, ">4;", modes->other_keys, "m");
    if (modes->cursor_shape != 0)
        append_csi(out, "", modes->cursor_shape, " q");
    if (modes->has_keypad)
        buffer_append_text(out, "\033=");
    append_switched(modes, false, out);
}
