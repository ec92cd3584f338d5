#include "terminal/sequences.h"

enum {
    MAX_PARAMETERS = 32,
    MAX_PARAMETER = 65535,
    MAX_CONTROL_BYTES = 128,
    OTHER_KEYS = 4,
};

static const char DIGITS[] = "0123456789";

/* CSI, taken apart. */
struct control {
    char name[4]; /* its prefix, intermediate and final, such as "?h" */
    unsigned parameters[MAX_PARAMETERS];
    size_t count;
    bool has_subparameters;
};

/* Whether a list such as "|a|b|" has the word, which holds no bar. */
static bool is_among(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *bar = list; bar[1] != '\0'; bar = strchr(bar + 1, '|')) {
        if (strcspn(bar + 1, "|") == length && memcmp(bar + 1, word, length) == 0)
            return true;
    }
    return false;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void append_sequence(struct buffer *out, const char *introducer, const char *body)
{
    buffer_append_text(out, introducer);
    buffer_append_text(out, body);
}

void sequence_escape(struct modes *modes, const char *body, struct buffer *out)
{
    if (is_among(body, "|=|>|"))
        modes->has_keypad = body[0] == '=';
    else if (!is_among(body, "|7|8|D|E|M|(B|(0|"))
        return;
    append_sequence(out, "\033", body);
}

static bool parse_control(const char *body, struct control *control)
{
    *control = (struct control){.count = 1};
    char *name = control->name;
    if (*body >= '<' && *body <= '?')
        *name++ = *body++;
    for (; *body >= '0' && *body <= ';'; body++) {
        unsigned *last = &control->parameters[control->count - 1];
        control->has_subparameters |= *body == ':';
        if (*body <= '9')
            *last = *last * 10 + (unsigned)(*body - '0');
        else if (control->count++ == MAX_PARAMETERS)
            return false;
        if (*last > MAX_PARAMETER)
            return false;
    }
    size_t rest = strlen(body);
    if (rest > 2)
        return false;
    memcpy(name, body, rest + 1);
    return !control->has_subparameters || strcmp(control->name, "m") == 0;
}

/* Moving the cursor, erasing, scrolling and colouring. With more parameters, T tracks the mouse. */
static bool is_drawing(const struct control *control)
{
    return is_among(control->name, "|m|@|A|B|C|D|E|F|G|H|I|J|K|L|M|P|S|X|Z|`|a|b|d|e|f|s|u|") ||
           (strcmp(control->name, "T") == 0 && control->count == 1);
}

/* The terminal's kind and version, the cursor's place, the colour scheme, sizes and modes. */
static bool is_harmless_query(const struct control *control, const char *body)
{
    return is_among(body, "|c|0c|>c|>0c|>q|>0q|6n|?6n|?996n|?u|14t|16t|18t|") ||
           (strcmp(control->name, "?$p") == 0 && control->count == 1);
}

/* Notes a setting that passes as it is. */
static bool note_setting(struct modes *modes, const struct control *control)
{
    const unsigned *parameters = control->parameters;
    if (strcmp(control->name, "r") == 0)
        memcpy(modes->margins, parameters, sizeof modes->margins);
    else if (strcmp(control->name, " q") == 0)
        modes->cursor_shape = parameters[0];
    else if (strcmp(control->name, ">m") == 0 && parameters[0] == OTHER_KEYS)
        modes->other_keys = parameters[1];
    else
        return false;
    return true;
}

void sequence_control(struct modes *modes, const char *body, struct buffer *out)
{
    struct control control;
    if (strlen(body) > MAX_CONTROL_BYTES || !parse_control(body, &control))
        return;
    unsigned first = control.parameters[0];
    if (is_drawing(&control) || is_harmless_query(&control, body) ||
        note_setting(modes, &control)) {
        append_sequence(out, "\033[", body);
    } else if (is_among(control.name, "|?h|?l|")) {
        for (size_t index = 0; index < control.count; index++)
            modes_switch(modes, control.parameters[index], control.name[1] == 'h', out);
    } else if (strcmp(control.name, ">u") == 0) {
        modes_push_keyboard(modes, first, out);
    } else if (strcmp(control.name, "<u") == 0) {
        modes_pop_keyboard(modes, first > 0 ? first : 1, out);
    } else if (strcmp(control.name, "=u") == 0) {
        modes_set_keyboard(modes, first, control.parameters[1], out);
    }
}

static bool is_colour_query(const char *body)
{
    if (starts_with(body, "4;"))
        return strcmp(body + 2 + strspn(body + 2, DIGITS), ";?") == 0;
    return is_among(body, "|10;?|11;?|12;?|");
}

/* To some terminals a number after "9;" is a command, and one of those starts a program. */
static bool is_notification(const char *body)
{
    return starts_with(body, "777;notify;") ||
           (starts_with(body, "9;") && strspn(body + 2, " +-0123456789") == 0);
}

static bool is_title_or_link(const char *body)
{
    return body[0] != '\0' && strchr("0128", body[0]) != NULL && body[1] == ';';
}

void sequence_command(struct modes *modes, const char *body, const char *end, struct buffer *out)
{
    if (starts_with(body, "9;4;"))
        modes->has_progress = true;
    else if (!is_title_or_link(body) && !is_colour_query(body) && !is_notification(body))
        return;
    append_sequence(out, "\033]", body);
    buffer_append_text(out, end);
}
