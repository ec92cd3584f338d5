/* agentrun.core.form: checks a table's fields on their way into a flat list, and out of it again.
 * Projects' scripts can call all of it, so it trusts no argument. */
#include "script/modules.h"

#include <lauxlib.h>
#include <stdbool.h>

/* The upvalues of a form's two functions. */
#define FORM_INDEX lua_upvalueindex(1)
#define NAMES_INDEX lua_upvalueindex(2)
#define ACCEPTS_INDEX lua_upvalueindex(3)

enum {
    UPVALUE_COUNT = 3,
    MAX_FIELDS = 32,
    /* Room for what the caller adds to an unpacked table, since growing one copies it. */
    SPARE_KEYS = 8,
};

/* The values that are kept without asking a field's `accept`. */
enum plain {
    PLAIN_NOTHING,
    PLAIN_BOOLEAN,
    PLAIN_INTEGER,
    PLAIN_STRING,
    PLAIN_LINE
};

struct field {
    enum plain plain;
    lua_Unsigned max; /* of a plain integer, or of a plain string's length */
    bool is_required;
};

struct form {
    int count;
    struct field fields[MAX_FIELDS];
};

enum outcome {
    KEPT,
    ABSENT,
    REFUSED
};

static bool is_plain_string(lua_State *L, const struct field *field)
{
    size_t length = 0;
    const char *text = lua_tolstring(L, -1, &length);
    if (length > field->max)
        return false;
    if (field->plain == PLAIN_STRING)
        return true;
    size_t printable = 0;
    while (text[printable] >= ' ' && text[printable] <= '~')
        printable++;
    return printable == length && text[0] != ' ';
}

static bool is_plain(lua_State *L, const struct field *field, int type)
{
    switch (field->plain) {
    case PLAIN_BOOLEAN:
        return type == LUA_TBOOLEAN;
    case PLAIN_INTEGER:
        return lua_isinteger(L, -1) && (lua_Unsigned)lua_tointeger(L, -1) <= field->max;
    case PLAIN_STRING:
    case PLAIN_LINE:
        return type == LUA_TSTRING && is_plain_string(L, field);
    default:
        return false;
    }
}

/* Puts the value to keep in the place of the one on top of the stack, which has this `type`. */
static enum outcome check_value(lua_State *L, const struct form *form, int index, int type)
{
    const struct field *field = &form->fields[index];
    if (type == LUA_TNIL || (type == LUA_TLIGHTUSERDATA && lua_touserdata(L, -1) == NULL))
        return field->is_required ? REFUSED : ABSENT;
    if (is_plain(L, field, type))
        return KEPT;

    lua_rawgeti(L, ACCEPTS_INDEX, index + 1);
    lua_pushvalue(L, -2);
    lua_call(L, 1, 1);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        return REFUSED;
    }
    lua_replace(L, -2);
    return KEPT;
}

/* Returns nil, the field's name, and the value on top of the stack. */
static int refuse(lua_State *L, int index)
{
    lua_pushnil(L);
    lua_rawgeti(L, NAMES_INDEX, index + 1);
    lua_pushvalue(L, -3);
    return 3;
}

/* The values wait on the stack, so that a refusal leaves the list as it was. */
static int pack(lua_State *L)
{
    const struct form *form = lua_touserdata(L, FORM_INDEX);
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_settop(L, 3);
    luaL_checkstack(L, form->count + 3, NULL);
    for (int index = 0; index < form->count; index++) {
        lua_rawgeti(L, NAMES_INDEX, index + 1);
        enum outcome outcome = check_value(L, form, index, lua_gettable(L, 1));
        if (outcome == REFUSED)
            return refuse(L, index);
        if (outcome == ABSENT) {
            lua_pop(L, 1);
            lua_pushlightuserdata(L, NULL);
        }
    }
    lua_Unsigned length = lua_rawlen(L, 2);
    for (int value = 3; value <= 3 + form->count; value++) {
        lua_pushvalue(L, value);
        lua_rawseti(L, 2, (lua_Integer)++length);
    }
    lua_pushboolean(L, true);
    return 1;
}

static int unpack(lua_State *L)
{
    const struct form *form = lua_touserdata(L, FORM_INDEX);
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_Unsigned position = (lua_Unsigned)luaL_checkinteger(L, 2);
    lua_createtable(L, 0, form->count + SPARE_KEYS);
    for (int index = 0; index < form->count; index++) {
        lua_rawgeti(L, NAMES_INDEX, index + 1);
        int type = lua_rawgeti(L, 1, (lua_Integer)++position);
        enum outcome outcome = check_value(L, form, index, type);
        if (outcome == REFUSED)
            return refuse(L, index);
        if (outcome == KEPT)
            lua_rawset(L, -3);
        else
            lua_pop(L, 2);
    }
    lua_pushinteger(L, (lua_Integer)(position + 1));
    return 2;
}

/* Adds the field that the table on top of the stack describes, and pops that. */
static void add_field(lua_State *L, struct form *form, int names, int accepts)
{
    static const char *const plain_names[] = {"nothing", "boolean", "integer",
                                              "string",  "line",    NULL};
    luaL_argcheck(L, form->count < MAX_FIELDS, 1, "too many fields");
    struct field *field = &form->fields[form->count++];

    luaL_argcheck(L, lua_getfield(L, -1, "name") == LUA_TSTRING, 1, "a field has no name");
    lua_rawseti(L, names, form->count);
    luaL_argcheck(L, lua_getfield(L, -1, "accept") == LUA_TFUNCTION, 1, "a field has no accept");
    lua_rawseti(L, accepts, form->count);
    lua_getfield(L, -1, "plain");
    field->plain = (enum plain)luaL_checkoption(L, -1, "nothing", plain_names);
    lua_getfield(L, -2, "max");
    field->max = (lua_Unsigned)luaL_optinteger(L, -1, LUA_MAXINTEGER);
    lua_getfield(L, -3, "is_required");
    field->is_required = lua_toboolean(L, -1);
    lua_pop(L, 4);
}

static int new_form(lua_State *L)
{
    static const luaL_Reg functions[] = {{"pack", pack}, {"unpack", unpack}, {NULL, NULL}};
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    luaL_newlibtable(L, functions);

    struct form *form = lua_newuserdatauv(L, sizeof *form, 0);
    form->count = 0;
    lua_newtable(L);
    lua_newtable(L);
    int accepts = lua_gettop(L);
    while (lua_rawgeti(L, 1, form->count + 1) != LUA_TNIL)
        add_field(L, form, accepts - 1, accepts);
    lua_pop(L, 1);
    luaL_setfuncs(L, functions, UPVALUE_COUNT);
    return 1;
}

int luaopen_agentrun_core_form(lua_State *L)
{
    static const luaL_Reg functions[] = {{"new", new_form}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
