/* agentrun.core.output: standard output and error, and the terminal behind them. */
#include "process/output.h"
#include "process/terminal.h"
#include "script/host.h"
#include "script/modules.h"
#include "terminal/filter.h"

#include <errno.h>
#include <string.h>

#define OUTPUT_TYPE "agentrun.report.output"
#define FILTER_TYPE "agentrun.terminal_filter"

static struct output *check_output(lua_State *L)
{
    return *(struct output **)luaL_checkudata(L, 1, OUTPUT_TYPE);
}

static int check_fd(lua_State *L, int index)
{
    return (int)luaL_checkinteger(L, index);
}

static int open_output(lua_State *L)
{
    struct error error;
    struct output **output = script_new_object(L, OUTPUT_TYPE, sizeof(struct output *));
    *output = output_open(check_fd(L, 1), &error);
    return *output != NULL ? 1 : script_failure(L, &error);
}

static int write_output(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 2, &length);
    output_write(check_output(L), bytes, length);
    return 0;
}

static int pending(lua_State *L)
{
    int cause;
    lua_pushinteger(L, (lua_Integer)output_pending(check_output(L), &cause));
    lua_pushstring(L, cause == 0 ? NULL : strerror(cause));
    lua_pushboolean(L, cause == EPIPE || cause == ECONNRESET || cause == EIO);
    return 3;
}

static int progress_fd(lua_State *L)
{
    lua_pushinteger(L, output_progress_fd(check_output(L)));
    return 1;
}

static int take_terminal(lua_State *L)
{
    static const char *const modes[] = {[TERMINAL_QUIET] = "quiet", [TERMINAL_RAW] = "raw", NULL};
    enum terminal_mode mode = (enum terminal_mode)luaL_checkoption(L, 2, NULL, modes);
    terminal_take(check_fd(L, 1), mode, luaL_optstring(L, 3, ""));
    return 0;
}

static int release_terminal(lua_State *L)
{
    (void)L;
    terminal_release();
    return 0;
}

static int is_foreground(lua_State *L)
{
    lua_pushboolean(L, terminal_is_foreground(check_fd(L, 1)));
    return 1;
}

static int size(lua_State *L)
{
    int columns = 80;
    int rows = 24;
    terminal_size(check_fd(L, 1), &columns, &rows);
    lua_pushinteger(L, columns);
    lua_pushinteger(L, rows);
    return 2;
}

static int copy_size(lua_State *L)
{
    terminal_copy_size(check_fd(L, 1), check_fd(L, 2), (int)luaL_optinteger(L, 3, 0));
    return 0;
}

static int copy_modes(lua_State *L)
{
    terminal_copy_modes(check_fd(L, 1), check_fd(L, 2));
    return 0;
}

static int set_farewell(lua_State *L)
{
    terminal_set_farewell(script_check_text(L, 1));
    return 0;
}

static int suspend(lua_State *L)
{
    (void)L;
    terminal_suspend();
    return 0;
}

static int discard_input(lua_State *L)
{
    terminal_discard_input(check_fd(L, 1));
    return 0;
}

static int new_filter(lua_State *L)
{
    script_new_object(L, FILTER_TYPE, sizeof(struct filter));
    return 1;
}

static int feed_filter(lua_State *L)
{
    struct filter *filter = luaL_checkudata(L, 1, FILTER_TYPE);
    size_t length;
    const char *bytes = luaL_checklstring(L, 2, &length);
    struct buffer passed = {0};
    filter_feed(filter, bytes, length, &passed);
    return script_push_buffer(L, &passed);
}

static int push_modes(lua_State *L, void (*describe)(const struct modes *, struct buffer *))
{
    const struct filter *filter = luaL_checkudata(L, 1, FILTER_TYPE);
    struct buffer sequences = {0};
    describe(&filter->modes, &sequences);
    return script_push_buffer(L, &sequences);
}

static int undo_modes(lua_State *L)
{
    return push_modes(L, modes_undo);
}

static int redo_modes(lua_State *L)
{
    return push_modes(L, modes_redo);
}

int luaopen_agentrun_core_output(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"write", write_output},
        {"pending", pending},
        {"progress_fd", progress_fd},
        {NULL, NULL},
    };
    static const luaL_Reg filter_methods[] = {
        {"feed", feed_filter},
        {"undo", undo_modes},
        {"redo", redo_modes},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"terminal_filter", new_filter},
        {"set_farewell", set_farewell},
        {"suspend", suspend},
        {"discard_input", discard_input},
        {"open", open_output},
        {"take_terminal", take_terminal},
        {"release_terminal", release_terminal},
        {"is_foreground", is_foreground},
        {"terminal_size", size},
        {"copy_terminal_size", copy_size},
        {"copy_terminal_modes", copy_modes},
        {NULL, NULL},
    };
    script_define_type(L, OUTPUT_TYPE, methods);
    script_define_type(L, FILTER_TYPE, filter_methods);
    luaL_newlib(L, functions);
    return 1;
}
