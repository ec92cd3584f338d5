#include "script/modules.h"

#include "script/embedded.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

static const luaL_Reg pure_modules[] = {
    {"lpeg", luaopen_lpeg},
    {"cjson", luaopen_cjson},
    {"agentrun.core.form", luaopen_agentrun_core_form},
    {"agentrun.core.json", luaopen_agentrun_core_json},
    {"agentrun.core.text", luaopen_agentrun_core_text},
    {NULL, NULL},
};

static const luaL_Reg supervisor_modules[] = {
    {"agentrun.core.child", luaopen_agentrun_core_child},
    {"agentrun.core.fd", luaopen_agentrun_core_fd},
    {"agentrun.core.fs", luaopen_agentrun_core_fs},
    {"agentrun.core.http", luaopen_agentrun_core_http},
    {"agentrun.core.loop", luaopen_agentrun_core_loop},
    {"agentrun.core.machine", luaopen_agentrun_core_machine},
    {"agentrun.core.net", luaopen_agentrun_core_net},
    {"agentrun.core.output", luaopen_agentrun_core_output},
    {"agentrun.core.sandbox", luaopen_agentrun_core_sandbox},
    {"agentrun.core.socket", luaopen_agentrun_core_socket},
    {"agentrun.core.sqlite", luaopen_agentrun_core_sqlite},
    {"agentrun.core.system", luaopen_agentrun_core_system},
    {"agentrun.core.tree", luaopen_agentrun_core_tree},
    {NULL, NULL},
};

static int push_c_loader(lua_State *L, const luaL_Reg *modules, const char *name)
{
    for (; modules->name != NULL; modules++) {
        if (strcmp(modules->name, name) == 0) {
            lua_pushcfunction(L, modules->func);
            return 1;
        }
    }
    return 0;
}

static int compare_name(const void *name, const void *module)
{
    return strcmp(name, ((const struct embedded_module *)module)->name);
}

int modules_search_pure(lua_State *L)
{
    const char *name = luaL_checkstring(L, 1);
    const struct embedded_module *module =
        bsearch(name, embedded_modules, embedded_module_count, sizeof *module, compare_name);
    if (module == NULL)
        return push_c_loader(L, pure_modules, name);
    if (luaL_loadbufferx(L, embedded_bytes + module->offset, module->length, name, "b") != LUA_OK)
        return lua_error(L);
    return 1;
}

int modules_search_all(lua_State *L)
{
    return push_c_loader(L, supervisor_modules, luaL_checkstring(L, 1)) || modules_search_pure(L);
}
