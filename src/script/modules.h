/* What `require` finds inside the executable. */
#ifndef SCRIPT_MODULES_H
#define SCRIPT_MODULES_H

#include <lua.h>

int luaopen_lpeg(lua_State *L);
int luaopen_cjson(lua_State *L);
int luaopen_agentrun_core_child(lua_State *L);
int luaopen_agentrun_core_fd(lua_State *L);
int luaopen_agentrun_core_form(lua_State *L);
int luaopen_agentrun_core_fs(lua_State *L);
int luaopen_agentrun_core_http(lua_State *L);
int luaopen_agentrun_core_json(lua_State *L);
int luaopen_agentrun_core_loop(lua_State *L);
int luaopen_agentrun_core_machine(lua_State *L);
int luaopen_agentrun_core_net(lua_State *L);
int luaopen_agentrun_core_output(lua_State *L);
int luaopen_agentrun_core_sandbox(lua_State *L);
int luaopen_agentrun_core_socket(lua_State *L);
int luaopen_agentrun_core_sqlite(lua_State *L);
int luaopen_agentrun_core_system(lua_State *L);
int luaopen_agentrun_core_text(lua_State *L);
int luaopen_agentrun_core_tree(lua_State *L);

/* Entries for package.searchers. The first finds everything; the second leaves out each C module
 * that can reach beyond its Lua state. */
int modules_search_all(lua_State *L);
int modules_search_pure(lua_State *L);

#endif
