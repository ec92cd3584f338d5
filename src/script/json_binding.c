/* agentrun.core.json. Projects' scripts can call all of it, so it trusts no argument. */
#include "script/modules.h"
#include "json/codec.h"
#include "json/lines.h"
#include "json/text.h"

#include <lauxlib.h>
#include <lua.h>

#define READER_TYPE "agentrun.core.json.reader"

enum {
    DEFAULT_MAX_LINE_BYTES = 64 * 1024 * 1024,
    /* Well below JSON_MAX_DEPTH, so that a record can be wrapped in an event and still encoded. */
    DEFAULT_MAX_LINE_DEPTH = 500,
    DEFAULT_MAX_LINE_VALUES = 2000000,
    EXCERPT_BYTES = 120,
    UPVALUE_COUNT = 3,
};

struct reader {
    struct line_reader lines;
    int max_depth;
    int64_t max_values;
    bool busy; /* a finalizer may run during `next`, and must not move the line under it */
};

static int mark_array(lua_State *L)
{
    if (lua_isnoneornil(L, 1)) {
        lua_settop(L, 0);
        lua_newtable(L);
    }
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_argcheck(L, luaL_getmetafield(L, 1, "__metatable") == LUA_TNIL, 1,
                  "its metatable is protected");
    lua_settop(L, 1);
    lua_pushvalue(L, JSON_ARRAY_MARK_INDEX);
    lua_setmetatable(L, 1);
    return 1;
}

static int is_array(lua_State *L)
{
    lua_pushboolean(L, lua_istable(L, 1) && lua_getmetatable(L, 1) &&
                           lua_rawequal(L, -1, JSON_ARRAY_MARK_INDEX));
    return 1;
}

static int new_shape(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    const int seen = 2;
    const int shape = 3;
    lua_newtable(L);
    lua_newtable(L);
    for (lua_Integer i = 1; lua_rawgeti(L, 1, i) != LUA_TNIL; i++) {
        luaL_argcheck(L, lua_type(L, -1) == LUA_TSTRING, 1, "keys must be strings");
        lua_pushvalue(L, -1);
        luaL_argcheck(L, lua_rawget(L, seen) == LUA_TNIL, 1, "a key is listed twice");
        lua_pop(L, 1);
        lua_pushvalue(L, -1);
        lua_rawseti(L, shape, i);
        lua_pushboolean(L, true);
        lua_rawset(L, seen);
    }
    lua_settop(L, shape);
    lua_pushboolean(L, true);
    lua_rawseti(L, shape, JSON_SHAPE_IS_FIXED);
    return 1;
}

static int encode(lua_State *L)
{
    luaL_checkany(L, 1);
    json_encode(L, 1);
    return 1;
}

static int encode_lines(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    json_encode_lines(L, 1);
    return 1;
}

/* Names the fault by its place alone, because the text may be a file of credentials. */
static void push_fault(lua_State *L, enum json_status status, const char *text, const char *fault)
{
    lua_Integer line = 1;
    lua_Integer column = 1;
    for (; text < fault; text++) {
        line += *text == '\n';
        column = *text == '\n' ? 1 : column + ((*text & 0xC0) != 0x80);
    }
    const char *what = "unexpected character";
    if (status == JSON_TRUNCATED)
        what = "unexpected end";
    else if (status == JSON_TOO_DEEP)
        what = "nested too deeply";
    lua_pushfstring(L, "%s at line %I, column %I", what, line, column);
}

static int decode(lua_State *L)
{
    size_t length = 0;
    const char *text = luaL_checklstring(L, 1, &length);
    const char *end = text + length;
    if (utf8_has_byte_order_mark(text, end))
        text += 3;

    lua_Integer max_values = luaL_optinteger(L, 3, LUA_MAXINTEGER);
    struct json_input input = {text, end, JSON_MAX_DEPTH, max_values,
                               .drop_nulls = lua_toboolean(L, 2)};
    enum json_status status = json_decode(L, &input);
    if (status == JSON_OK && input.cursor == end)
        return 1;
    lua_pushnil(L);
    if (status == JSON_TOO_MANY_VALUES)
        lua_pushfstring(L, "more than the limit of %I values", max_values);
    else
        push_fault(L, status, text, input.cursor);
    return 2;
}

static void push_repaired(lua_State *L, const char *text, const char *end)
{
    luaL_Buffer repaired;
    luaL_buffinit(L, &repaired);
    while (text < end) {
        const char *stray = utf8_find_stray(text, end);
        luaL_addlstring(&repaired, text, (size_t)(stray - text));
        if (stray == end)
            break;
        luaL_addstring(&repaired, UTF8_REPLACEMENT);
        text = stray + 1;
    }
    luaL_pushresult(&repaired);
}

static int repair_utf8(lua_State *L)
{
    size_t length = 0;
    const char *text = luaL_checklstring(L, 1, &length);
    lua_settop(L, 1);
    if (utf8_find_stray(text, text + length) != text + length)
        push_repaired(L, text, text + length);
    return 1;
}

/* Skips what is not text around a record: white space, controls, stray bytes, byte order marks. */
static const char *skip_noise(const char *text, const char *end)
{
    while (text < end) {
        if (utf8_has_byte_order_mark(text, end))
            text += 3;
        else if ((unsigned char)*text <= ' ' || utf8_character_length(text, end) == 0)
            text++;
        else
            break;
    }
    return text;
}

static int push_skipped(lua_State *L, const struct line *line, const char *code)
{
    size_t length = line->length;
    if (length > EXCERPT_BYTES) {
        length = EXCERPT_BYTES;
        for (int i = 0; i < 3 && (line->text[length] & 0xC0) == 0x80; i++)
            length--;
    }
    lua_pushboolean(L, false);
    lua_pushinteger(L, line->number);
    lua_pushstring(L, code);
    push_repaired(L, line->text, line->text + length);
    return 4;
}

/* Pushes what `reader:next` returns for this line, which is nothing for a blank one. */
static int push_line(lua_State *L, const struct line *line, const struct reader *reader,
                     bool drop_nulls)
{
    if (line->too_long)
        return push_skipped(L, line, "too_long");
    const char *end = line->text + line->length;
    const char *start = skip_noise(line->text, end);
    if (start == end)
        return 0;
    if (*start != '{')
        return push_skipped(L, line, "not_json");

    struct json_input input = {
        start, end, reader->max_depth, reader->max_values, drop_nulls, .allow_control_bytes = true};
    enum json_status status = json_decode(L, &input);
    if (status == JSON_TRUNCATED)
        return push_skipped(L, line, "truncated");
    if (status == JSON_TOO_DEEP)
        return push_skipped(L, line, "too_deep");
    if (status == JSON_TOO_MANY_VALUES)
        return push_skipped(L, line, "too_long");
    if (status != JSON_OK || skip_noise(input.cursor, end) != end)
        return push_skipped(L, line, "not_json");
    lua_pushinteger(L, line->number);
    return 2;
}

static struct reader *check_reader(lua_State *L)
{
    struct reader *reader = luaL_checkudata(L, 1, READER_TYPE);
    luaL_argcheck(L, !reader->busy, 1, "the reader is in use");
    return reader;
}

static int reader_feed(lua_State *L)
{
    size_t length = 0;
    const char *bytes = luaL_checklstring(L, 2, &length);
    line_reader_feed(&check_reader(L)->lines, bytes, length);
    return 0;
}

static int reader_finish(lua_State *L)
{
    line_reader_finish(&check_reader(L)->lines);
    return 0;
}

/* Only a lack of memory raises here. The reader then stays busy, and so refuses further use. */
static int reader_next(lua_State *L)
{
    struct reader *reader = check_reader(L);
    /* As the iterator of a for loop, this is passed the previous record, which is no request. */
    bool drop_nulls = lua_isboolean(L, 2) && lua_toboolean(L, 2);
    int results = 0;
    struct line line;
    reader->busy = true;
    while (results == 0 && line_reader_next(&reader->lines, &line))
        results = push_line(L, &line, reader, drop_nulls);
    reader->busy = false;
    if (results > 0)
        return results;
    lua_pushnil(L);
    return 1;
}

/* Another finalizer can revive a reader whose own is still due, so even this one may be busy. */
static int reader_collect(lua_State *L)
{
    struct reader *reader = luaL_checkudata(L, 1, READER_TYPE);
    if (!reader->busy)
        line_reader_free(&reader->lines);
    return 0;
}

static int new_reader(lua_State *L)
{
    lua_Integer max_line_bytes = luaL_optinteger(L, 1, DEFAULT_MAX_LINE_BYTES);
    lua_Integer max_depth = luaL_optinteger(L, 2, DEFAULT_MAX_LINE_DEPTH);
    lua_Integer max_values = luaL_optinteger(L, 3, DEFAULT_MAX_LINE_VALUES);
    luaL_argcheck(L, max_line_bytes > 0, 1, "must be positive");
    luaL_argcheck(L, max_depth > 0 && max_depth <= JSON_MAX_DEPTH, 2, "out of range");

    struct reader *reader = lua_newuserdatauv(L, sizeof *reader, 0);
    *reader = (struct reader){
        .lines.max_line_bytes = (size_t)max_line_bytes,
        .max_depth = (int)max_depth,
        .max_values = max_values,
    };
    luaL_setmetatable(L, READER_TYPE);
    return 1;
}

static int codec_collect(lua_State *L)
{
    struct json_codec *codec = lua_touserdata(L, 1);
    buffer_free(&codec->scratch);
    buffer_free(&codec->members);
    return 0;
}

/* Pushes the three upvalues that json/codec.h names. */
static void push_upvalues(lua_State *L)
{
    struct json_codec *codec = lua_newuserdatauv(L, sizeof *codec, 0);
    *codec = (struct json_codec){0};
    lua_newtable(L);
    lua_pushcfunction(L, codec_collect);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);

    lua_newtable(L);
    lua_createtable(L, JSON_SHAPE_CACHE_SLOTS, 0);
}

/* Pushes a table of functions that share the upvalues from `first_upvalue` on. */
static void push_functions(lua_State *L, const luaL_Reg *functions, int first_upvalue)
{
    lua_newtable(L);
    for (int i = 0; i < UPVALUE_COUNT; i++)
        lua_pushvalue(L, first_upvalue + i);
    luaL_setfuncs(L, functions, UPVALUE_COUNT);
}

int luaopen_agentrun_core_json(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"array", mark_array},  {"is_array", is_array},
        {"shape", new_shape},   {"encode", encode},
        {"decode", decode},     {"repair_utf8", repair_utf8},
        {"reader", new_reader}, {"encode_lines", encode_lines},
        {NULL, NULL},
    };
    static const luaL_Reg reader_methods[] = {
        {"feed", reader_feed},
        {"finish", reader_finish},
        {"next", reader_next},
        {NULL, NULL},
    };
    int first_upvalue = lua_gettop(L) + 1;
    push_upvalues(L);

    luaL_newmetatable(L, READER_TYPE);
    push_functions(L, reader_methods, first_upvalue);
    lua_setfield(L, -2, "__index");
    lua_pushcfunction(L, reader_collect);
    lua_setfield(L, -2, "__gc");
    lua_pushboolean(L, false);
    lua_setfield(L, -2, "__metatable");

    push_functions(L, functions, first_upvalue);
    lua_pushlightuserdata(L, NULL);
    lua_setfield(L, -2, "null");
    return 1;
}
