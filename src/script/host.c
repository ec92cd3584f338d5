#include "script/host.h"

#include "base/fd.h"
#include "base/memory.h"
#include "script/heap.h"
#include "script/modules.h"

#include <lualib.h>
#include <stdio.h>
#include <string.h>

#define CALLBACK_ERROR_KEY "agentrun.callback_error"
#define UNCOLLECTED_KIB 4096

struct entry {
    const char *module;
    bool system_modules;
    int argc;
    char **argv;
};

static int add_traceback(lua_State *L)
{
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

/* Ours comes first and, in agentrun itself, alone: the current folder may be the workdir. */
static void set_searchers(lua_State *L, bool system_modules)
{
    lua_getglobal(L, "package");
    if (!system_modules) {
        lua_newtable(L);
        lua_setfield(L, -2, "searchers");
    }
    lua_getfield(L, -1, "searchers");
    for (lua_Integer index = luaL_len(L, -1); index >= 1; index--) {
        lua_geti(L, -1, index);
        lua_seti(L, -2, index + 1);
    }
    lua_pushcfunction(L, modules_search_all);
    lua_seti(L, -2, 1);
    lua_pop(L, 2);
}

static int protected_main(lua_State *L)
{
    const struct entry *entry = lua_touserdata(L, 1);
    luaL_openlibs(L);
    set_searchers(L, entry->system_modules);

    lua_getglobal(L, "require");
    lua_pushstring(L, entry->module);
    lua_call(L, 1, 1);
    lua_createtable(L, entry->argc, 0);
    for (int index = 1; index < entry->argc; index++) {
        lua_pushstring(L, entry->argv[index]);
        lua_seti(L, -2, index);
    }
    lua_call(L, 1, 1);
    luaL_checkinteger(L, -1);
    return 1;
}

int script_main(const char *module, bool system_modules, int argc, char **argv)
{
    struct entry entry = {module, system_modules, argc, argv};
    static lua_State *L;
    L = must(lua_newstate(heap_resize, NULL));
    /* What a start allocates is mostly code, which stays. A step backwards puts off the first
     * collection until that much has been allocated. */
    lua_gc(L, LUA_GCSTEP, -UNCOLLECTED_KIB);
    lua_pushcfunction(L, add_traceback);
    lua_pushcfunction(L, protected_main);
    lua_pushlightuserdata(L, &entry);

    /* A command that returns has closed what it opened, and freeing its heap would only take
     * time. After an error the finalizers must run: they end what is still running. */
    if (lua_pcall(L, 1, 1, 1) == LUA_OK)
        return (int)lua_tointeger(L, -1);
    fprintf(stderr, "agentrun: internal error: %s\n", lua_tostring(L, -1));
    lua_close(L);
    return 1;
}

int script_failure(lua_State *L, const struct error *error)
{
    lua_pushnil(L);
    lua_pushstring(L, error->message);
    return 2;
}

int script_result(lua_State *L, bool succeeded, const struct error *error)
{
    if (!succeeded)
        return script_failure(L, error);
    lua_pushboolean(L, true);
    return 1;
}

void script_define_type(lua_State *L, const char *type, const luaL_Reg *methods)
{
    luaL_newmetatable(L, type);
    lua_newtable(L);
    luaL_setfuncs(L, methods, 0);
    lua_getfield(L, -1, "close");
    lua_setfield(L, -3, "__gc");
    lua_getfield(L, -1, "close");
    lua_setfield(L, -3, "__close");
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}

void *script_new_object(lua_State *L, const char *type, size_t size)
{
    void *object = lua_newuserdatauv(L, size, 0);
    memset(object, 0, size);
    luaL_setmetatable(L, type);
    return object;
}

int script_push_buffer(lua_State *L, struct buffer *buffer)
{
    lua_pushlstring(L, buffer->data, buffer->length);
    buffer_free(buffer);
    return 1;
}

static int close_stream(lua_State *L)
{
    const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    return luaL_fileresult(L, fclose(stream->f) == 0, NULL);
}

luaL_Stream *script_new_file(lua_State *L)
{
    return script_new_object(L, LUA_FILEHANDLE, sizeof(luaL_Stream));
}

int script_open_file(lua_State *L, luaL_Stream *stream, int fd, const char *mode, const char *name)
{
    stream->f = fd < 0 ? NULL : fdopen(fd, mode);
    if (stream->f == NULL) {
        fd_close(&fd);
        return luaL_fileresult(L, false, name);
    }
    stream->closef = close_stream;
    return 1;
}

FILE *script_check_file(lua_State *L, int index)
{
    const luaL_Stream *stream = luaL_checkudata(L, index, LUA_FILEHANDLE);
    luaL_argcheck(L, stream->closef != NULL, index, "the file is closed");
    return stream->f;
}

const char *script_check_text(lua_State *L, int index)
{
    size_t length;
    const char *text = luaL_checklstring(L, index, &length);
    luaL_argcheck(L, strlen(text) == length, index, "it holds a NUL byte");
    return text;
}

const char *script_text_field(lua_State *L, int index, const char *name)
{
    const char *text = NULL;
    int type = lua_getfield(L, index, name);
    if (type == LUA_TSTRING)
        text = script_check_text(L, -1);
    else if (type != LUA_TNIL)
        luaL_error(L, "field '%s' must be a string", name);
    lua_pop(L, 1);
    return text;
}

lua_Integer script_integer_field(lua_State *L, int index, const char *name, lua_Integer fallback)
{
    int is_integer = true;
    if (lua_getfield(L, index, name) != LUA_TNIL)
        fallback = lua_tointegerx(L, -1, &is_integer);
    if (!is_integer)
        luaL_error(L, "field '%s' must be an integer", name);
    lua_pop(L, 1);
    return fallback;
}

bool script_boolean_field(lua_State *L, int index, const char *name)
{
    lua_getfield(L, index, name);
    bool value = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return value;
}

void script_set_text(lua_State *L, const char *name, const char *text)
{
    lua_pushstring(L, text);
    lua_setfield(L, -2, name);
}

void script_set_integer(lua_State *L, const char *name, lua_Integer value)
{
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

void script_set_boolean(lua_State *L, const char *name, bool value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}

void script_callback_set(lua_State *L, int index, struct script_callback *callback)
{
    luaL_checktype(L, index, LUA_TFUNCTION);
    script_callback_clear(callback);
    lua_pushvalue(L, index);
    callback->reference = luaL_ref(L, LUA_REGISTRYINDEX);

    /* `L` may be a coroutine that is suspended or gone by the time of the call. */
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    callback->L = lua_tothread(L, -1);
    lua_pop(L, 1);
}

void script_callback_clear(struct script_callback *callback)
{
    if (callback->L != NULL)
        luaL_unref(callback->L, LUA_REGISTRYINDEX, callback->reference);
    callback->L = NULL;
}

struct call {
    int reference;
    script_pusher *push;
    const void *data;
};

static int protected_call(lua_State *L)
{
    const struct call *call = lua_touserdata(L, 1);
    lua_rawgeti(L, LUA_REGISTRYINDEX, call->reference);
    lua_call(L, call->push != NULL ? call->push(L, call->data) : 0, 0);
    return 0;
}

void script_callback_call(const struct script_callback *callback, script_pusher *push,
                          const void *data)
{
    lua_State *L = callback->L;
    if (L == NULL)
        return;
    struct call call = {callback->reference, push, data};
    int top = lua_gettop(L);
    lua_checkstack(L, 4);
    lua_pushcfunction(L, add_traceback);
    lua_pushcfunction(L, protected_call);
    lua_pushlightuserdata(L, &call);
    if (lua_pcall(L, 1, 0, top + 1) != LUA_OK)
        lua_setfield(L, LUA_REGISTRYINDEX, CALLBACK_ERROR_KEY);
    lua_settop(L, top);
}

void script_raise_callback_error(lua_State *L)
{
    if (lua_getfield(L, LUA_REGISTRYINDEX, CALLBACK_ERROR_KEY) == LUA_TNIL) {
        lua_pop(L, 1);
        return;
    }
    lua_pushnil(L);
    lua_setfield(L, LUA_REGISTRYINDEX, CALLBACK_ERROR_KEY);
    lua_error(L);
}
