/* An agent's screen. What passes holds no forbidden sequence, however the input is cut. */
#include "fuzz.h"
#include "terminal/filter.h"

static struct span text_of(const struct buffer *buffer)
{
    return (struct span){buffer->length > 0 ? buffer->data : "", buffer->length};
}

static void require_harmless(struct span text)
{
    static const char *const forbidden[] = {
        "\005",    "\033P",    "\033_",    "\033^",    "\033X",    "\033k",
        "\033Z",   "\033]52",  "\033]133", "\033]50;", "\033[21t", "\033[20t",
        "\033[5n", "\xc2\x9b", "\xc2\x9d", "\xc2\x90", "\033\033", "\033]9;7",
    };
    for (size_t index = 0; index < sizeof forbidden / sizeof *forbidden; index++)
        REQUIRE(!contains(text, forbidden[index]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct filter whole = {0};
    struct filter cut = {0};
    struct filter second = {0};
    struct buffer passed = {0};
    struct buffer pieces = {0};
    struct buffer again = {0};
    filter_feed(&whole, (const char *)data, size, &passed);
    for (size_t index = 0; index < size; index++)
        filter_feed(&cut, (const char *)data + index, 1, &pieces);
    REQUIRE(spans_equal(text_of(&passed), text_of(&pieces)));
    require_harmless(text_of(&passed));

    /* It is whole sequences that pass again, and the undoing leaves no mode behind. */
    modes_undo(&whole.modes, &passed);
    filter_feed(&second, passed.data, passed.length, &again);
    REQUIRE(spans_equal(text_of(&passed), text_of(&again)));
    const struct modes *left = &second.modes;
    REQUIRE(left->switched == 0 && !left->is_alternate && left->other_keys == 0);
    REQUIRE(left->keyboards[0].depth == 0 && left->keyboards[1].depth == 0);

    buffer_free(&passed);
    buffer_free(&pieces);
    buffer_free(&again);
    return 0;
}
