/* Nothing here creates a Lua object until the text is complete. So no finalizer runs meanwhile,
 * and the tables and their strings stay as they are. */
#include "json/codec.h"

#include "json/number.h"
#include "json/text.h"

#include <lauxlib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A few tables that each hold the next one twice would otherwise fill the memory. */
enum {
    MAX_OUTPUT_MIB = 512
};

struct encoder {
    lua_State *L;
    struct buffer *output;
    struct buffer *members;
    const void *array_mark;
    int depth;
};

/* A key that waits on the Lua stack while its object's keys are sorted. */
struct member {
    const char *key;
    size_t length;
    int index;
    bool written;
};

static inline void encode_value(struct encoder *encoder, int type);

static void refuse(struct encoder *encoder, const char *format, const char *detail)
{
    json_buffer_reset(encoder->output);
    json_buffer_reset(encoder->members);
    luaL_error(encoder->L, format, detail);
}

static inline void put(struct encoder *encoder, char byte)
{
    struct buffer *output = encoder->output;
    if (output->length == output->capacity)
        buffer_reserve(output, 1);
    output->data[output->length++] = byte;
}

/* Every element is written with a comma after it. The last one's becomes the bracket. */
static void close_with(struct encoder *encoder, char bracket)
{
    struct buffer *output = encoder->output;
    if (output->data[output->length - 1] == ',')
        output->length--;
    put(encoder, bracket);
}

static void write_escape(struct buffer *output, unsigned code_point)
{
    static const char letters[] = {
        ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n',  ['\r'] = 'r',
        ['\t'] = 't', ['"'] = '"',  ['\\'] = '\\',
    };
    if (code_point < sizeof letters && letters[code_point] != '\0') {
        buffer_append(output, (char[]){'\\', letters[code_point]}, 2);
        return;
    }
    char escape[] = "\\u0000";
    for (size_t i = 5; code_point > 0; i--, code_point /= 16)
        escape[i] = "0123456789abcdef"[code_point % 16];
    buffer_append(output, escape, 6);
}

/* The code point of a character beyond ASCII that must be escaped, else 0. Terminals obey the C1
 * controls, and some readers end a line at U+2028 and U+2029. */
static unsigned unsafe_code_point(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (length == 2 && bytes[0] == 0xC2 && bytes[1] < 0xA0)
        return bytes[1];
    if (length == 3 && bytes[0] == 0xE2 && bytes[1] == 0x80 && (bytes[2] & 0xFE) == 0xA8)
        return 0x2028 + (bytes[2] & 1U);
    return 0;
}

static void write_escaped(struct buffer *output, const char *run, const char *end)
{
    for (const char *cursor = run; (cursor = json_skip_plain(cursor, end)) < end;) {
        unsigned code_point = (unsigned char)*cursor;
        size_t length = 1;
        if (code_point >= 0x80) {
            length = utf8_character_length(cursor, end);
            code_point = unsafe_code_point(cursor, length);
            if (length > 0 && code_point == 0) {
                cursor += length;
                continue;
            }
        }
        buffer_append(output, run, (size_t)(cursor - run));
        if (length > 0)
            write_escape(output, code_point);
        else
            buffer_append(output, UTF8_REPLACEMENT, 3);
        cursor += length > 0 ? length : 1;
        run = cursor;
    }
    buffer_append(output, run, (size_t)(end - run));
}

static void encode_string(struct encoder *encoder, int index)
{
    size_t size = 0;
    const char *text = lua_tolstring(encoder->L, index, &size);
    const char *special = json_skip_plain(text, text + size);

    put(encoder, '"');
    buffer_append(encoder->output, text, (size_t)(special - text));
    if (special < text + size)
        write_escaped(encoder->output, special, text + size);
    put(encoder, '"');
}

static void encode_number(struct encoder *encoder)
{
    lua_State *L = encoder->L;
    if (lua_isinteger(L, -1))
        json_number_write_integer(encoder->output, lua_tointeger(L, -1));
    else if (isfinite(lua_tonumber(L, -1)))
        json_number_write_real(encoder->output, lua_tonumber(L, -1));
    else
        refuse(encoder, "cannot encode %s as JSON", "NaN or infinity");
}

static void encode_array(struct encoder *encoder, int table)
{
    lua_Unsigned length = lua_rawlen(encoder->L, table);
    put(encoder, '[');
    for (lua_Unsigned i = 0; i < length; i++) {
        encode_value(encoder, lua_rawgeti(encoder->L, table, (lua_Integer)(i + 1)));
        lua_pop(encoder->L, 1);
        put(encoder, ',');
    }
    close_with(encoder, ']');
}

/* Writes the key at `key` and the value on top of the stack. */
static inline void encode_member(struct encoder *encoder, int key, int type)
{
    encode_string(encoder, key);
    put(encoder, ':');
    encode_value(encoder, type);
    put(encoder, ',');
}

/* Writes the members that the shape lists, and returns how many of them the table has. */
static size_t encode_listed_members(struct encoder *encoder, int table, int shape)
{
    lua_State *L = encoder->L;
    bool is_fixed = lua_rawgeti(L, shape, JSON_SHAPE_IS_FIXED) == LUA_TBOOLEAN;
    size_t present = 0;
    for (lua_Integer i = 1; lua_rawgeti(L, shape, i) == LUA_TSTRING; i++) {
        lua_pushvalue(L, -1);
        int type = lua_rawget(L, table);
        if (type != LUA_TNIL || is_fixed)
            encode_member(encoder, -2, type);
        present += type != LUA_TNIL;
        lua_pop(L, 2);
    }
    lua_pop(L, 2);
    return present;
}

static bool is_type_key(const struct member *member)
{
    return member->length == 4 && memcmp(member->key, "type", 4) == 0;
}

/* "type" comes first, because it tells a reader what the rest means. */
static int compare_members(const void *left_pointer, const void *right_pointer)
{
    const struct member *left = left_pointer;
    const struct member *right = right_pointer;
    if (is_type_key(left) || is_type_key(right))
        return (int)is_type_key(right) - (int)is_type_key(left);
    size_t shared = left->length < right->length ? left->length : right->length;
    int order = memcmp(left->key, right->key, shared);
    return order != 0 ? order : (left->length > shared) - (right->length > shared);
}

static struct member *member_at(struct encoder *encoder, size_t offset)
{
    return (struct member *)(void *)(encoder->members->data + offset);
}

/* Pushes the table's keys, appends a member for each, and returns their number. */
static size_t collect_members(struct encoder *encoder, int table)
{
    lua_State *L = encoder->L;
    size_t count = 0;
    lua_pushnil(L);
    for (; lua_next(L, table); count++) {
        lua_pop(L, 1);
        if (lua_type(L, -1) != LUA_TSTRING)
            refuse(encoder,
                   "cannot encode a %s key as JSON: a table must be a list or have only "
                   "string keys",
                   luaL_typename(L, -1));
        if (!lua_checkstack(L, 8))
            refuse(encoder, "cannot encode %s as JSON", "a table with so many keys");
        struct member member = {.index = lua_gettop(L)};
        member.key = lua_tolstring(L, -1, &member.length);
        buffer_append(encoder->members, &member, sizeof member);
        lua_pushvalue(L, -1);
    }
    return count;
}

static void mark_listed_members(lua_State *L, int shape, struct member *members, size_t count)
{
    for (lua_Integer i = 1; lua_rawgeti(L, shape, i) == LUA_TSTRING; i++) {
        struct member listed = {0};
        listed.key = lua_tolstring(L, -1, &listed.length);
        struct member *found = bsearch(&listed, members, count, sizeof listed, compare_members);
        if (found != NULL)
            found->written = true;
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
}

/* Writes, sorted, the members that the shape (0 for none) does not list. There must be a key. */
static void encode_other_members(struct encoder *encoder, int table, int shape)
{
    lua_State *L = encoder->L;
    size_t start = encoder->members->length;
    size_t count = collect_members(encoder, table);
    qsort(member_at(encoder, start), count, sizeof(struct member), compare_members);
    if (shape != 0)
        mark_listed_members(L, shape, member_at(encoder, start), count);

    for (size_t i = 0; i < count; i++) {
        /* A copy, because a nested object may move the buffer. */
        struct member member = member_at(encoder, start)[i];
        if (member.written)
            continue;
        lua_pushvalue(L, member.index);
        encode_member(encoder, member.index, lua_rawget(L, table));
        lua_pop(L, 1);
    }
    encoder->members->length = start;
}

static size_t count_keys(lua_State *L, int table)
{
    size_t count = 0;
    lua_pushnil(L);
    for (; lua_next(L, table); count++)
        lua_pop(L, 1);
    return count;
}

static bool is_empty(lua_State *L, int table)
{
    lua_pushnil(L);
    if (!lua_next(L, table))
        return true;
    lua_pop(L, 2);
    return false;
}

/* Whether the keys are exactly 1 to n, for some n above zero. */
static bool is_sequence(lua_State *L, int table)
{
    lua_Unsigned length = lua_rawlen(L, table);
    if (length == 0 || count_keys(L, table) != length)
        return false;
    for (lua_Unsigned i = 0; i < length; i++) {
        int type = lua_rawgeti(L, table, (lua_Integer)(i + 1));
        lua_pop(L, 1);
        if (type == LUA_TNIL)
            return false;
    }
    return true;
}

static void encode_object(struct encoder *encoder, int table, int shape)
{
    lua_State *L = encoder->L;
    put(encoder, '{');
    size_t listed = shape != 0 ? encode_listed_members(encoder, table, shape) : 0;
    if (listed > 0 ? count_keys(L, table) != listed : !is_empty(L, table))
        encode_other_members(encoder, table, shape);
    close_with(encoder, '}');
}

static void encode_table(struct encoder *encoder)
{
    lua_State *L = encoder->L;
    if (++encoder->depth > JSON_MAX_DEPTH || !lua_checkstack(L, 8))
        refuse(encoder, "cannot encode %s as JSON",
               "a table that contains itself or is nested too deeply");

    int table = lua_gettop(L);
    int metatable = lua_getmetatable(L, table) ? table + 1 : 0;
    if ((metatable != 0 && lua_topointer(L, metatable) == encoder->array_mark) ||
        is_sequence(L, table))
        encode_array(encoder, table);
    else
        encode_object(encoder, table, metatable);
    lua_settop(L, table);
    encoder->depth--;
}

/* Writes the value on top of the stack, and leaves it there. */
static inline void encode_value(struct encoder *encoder, int type)
{
    lua_State *L = encoder->L;
    if (encoder->output->length > (size_t)MAX_OUTPUT_MIB << 20)
        refuse(encoder, "cannot encode %s as JSON", "a value of more than 512 MiB");

    if (type == LUA_TSTRING)
        encode_string(encoder, -1);
    else if (type == LUA_TTABLE)
        encode_table(encoder);
    else if (type == LUA_TNUMBER)
        encode_number(encoder);
    else if (type == LUA_TBOOLEAN && lua_toboolean(L, -1))
        buffer_append(encoder->output, "true", 4);
    else if (type == LUA_TBOOLEAN)
        buffer_append(encoder->output, "false", 5);
    else if (type == LUA_TNIL || (type == LUA_TLIGHTUSERDATA && lua_touserdata(L, -1) == NULL))
        buffer_append(encoder->output, "null", 4);
    else
        refuse(encoder, "cannot encode a %s as JSON", lua_typename(L, type));
}

static struct encoder begin(lua_State *L)
{
    struct json_codec *codec = lua_touserdata(L, JSON_CODEC_INDEX);
    codec->scratch.length = 0;
    return (struct encoder){
        .L = L,
        .output = &codec->scratch,
        .members = &codec->members,
        .array_mark = lua_topointer(L, JSON_ARRAY_MARK_INDEX),
    };
}

static void push_text(struct encoder *encoder)
{
    lua_pushlstring(encoder->L, encoder->output->data, encoder->output->length);
    json_buffer_reset(encoder->output);
    json_buffer_reset(encoder->members);
}

void json_encode(lua_State *L, int index)
{
    struct encoder encoder = begin(L);
    lua_pushvalue(L, index);
    encode_value(&encoder, lua_type(L, -1));
    lua_pop(L, 1);
    push_text(&encoder);
}

void json_encode_lines(lua_State *L, int list)
{
    struct encoder encoder = begin(L);
    lua_Unsigned length = lua_rawlen(L, list);
    for (lua_Unsigned i = 0; i < length; i++) {
        encode_value(&encoder, lua_rawgeti(L, list, (lua_Integer)(i + 1)));
        lua_pop(L, 1);
        put(&encoder, '\n');
    }
    push_text(&encoder);
}
