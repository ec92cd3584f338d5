/* On the socket, a frame is its length in four bytes and then that many bytes. A worker that
 * passes a limit says so on stderr and exits: no pcall can catch that. */
#include "script/worker.h"

#include "base/fd.h"
#include "base/memory.h"
#include "process/jail.h"
#include "process/spawn.h"
#include "process/tree.h"
#include "script/heap.h"
#include "script/host.h"
#include "script/modules.h"

#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#define MEMORY_LIMIT_MESSAGE "the script took more than 512 MiB of memory"
#define TIME_LIMIT_MESSAGE "the script computed for more than 5 s"

enum {
    MEMORY_LIMIT_BYTES = 512 << 20,
    MAX_LEVELS = 200,
    TICK_MS = 100,
    TIME_LIMIT_TICKS = 5000 / TICK_MS,
};

/* The allocator and the signal handler need these. */
static lua_State *state;
static size_t used_bytes;
static const void *refused_block;
static size_t refused_size;
static volatile sig_atomic_t ticks;

/* Names the innermost line of a user's script: their chunk names begin with "=", ours with "@".
 * A signal handler may call this, so it only reads the Lua stack. */
static const char *script_line(lua_State *L)
{
    static char text[LUA_IDSIZE + 32];
    lua_Debug frame;
    for (int level = 0; L != NULL && level < MAX_LEVELS && lua_getstack(L, level, &frame);
         level++) {
        if (lua_getinfo(L, "Sl", &frame) && frame.source[0] == '=' && frame.currentline > 0) {
            snprintf(text, sizeof text, "%s:%d: ", frame.short_src, frame.currentline);
            return text;
        }
    }
    return "";
}

static _Noreturn void stop(const char *message)
{
    const char *line = script_line(state);
    fd_write_all(STDERR_FILENO, line, strlen(line));
    fd_write_all(STDERR_FILENO, message, strlen(message));
    _exit(1);
}

/* Counts processor time, so it fires inside a pattern match, and not while the script waits. */
static void on_tick(int number)
{
    (void)number;
    if (++ticks > TIME_LIMIT_TICKS)
        stop(TIME_LIMIT_MESSAGE);
}

/* Where Lua can, it answers a refusal by collecting garbage and asking for the same again. Any
 * other request that follows a refusal means that the script has carried on past the limit. */
static void *allocate_within_limit(void *unused, void *block, size_t old_size, size_t size)
{
    (void)unused;
    size_t others = used_bytes - (block != NULL ? old_size : 0);
    if (size == 0) {
        used_bytes = others;
        return heap_resize(NULL, block, old_size, 0);
    }
    bool fits = size <= MEMORY_LIMIT_BYTES - others;
    if (refused_size != 0 && (!fits || block != refused_block || size != refused_size))
        stop(MEMORY_LIMIT_MESSAGE);
    refused_block = block;
    refused_size = fits ? 0 : size;
    if (!fits)
        return NULL;
    used_bytes = others + size;
    return must(heap_resize(NULL, block, old_size, size));
}

static int receive_frame(lua_State *L)
{
    uint32_t length;
    if (!fd_read_all(HELPER_SOCKET, &length, sizeof length))
        _exit(0);
    luaL_Buffer frame;
    if (!fd_read_all(HELPER_SOCKET, luaL_buffinitsize(L, &frame, length), length))
        _exit(0);
    luaL_pushresultsize(&frame, length);
    return 1;
}

static int send_frame(lua_State *L)
{
    size_t length;
    const char *frame = luaL_checklstring(L, 1, &length);
    if (refused_size != 0)
        stop(MEMORY_LIMIT_MESSAGE);
    if (!fd_write_all(HELPER_SOCKET, frame, length))
        _exit(0);
    return 0;
}

static int begin_call(lua_State *L)
{
    (void)L;
    ticks = 0;
    return 0;
}

/* A tail call leaves no trace on the stack, so the function that was called can stand in. */
static int where(lua_State *L)
{
    const char *line = script_line(L);
    lua_Debug called;
    lua_settop(L, 1);
    if (line[0] == '\0' && lua_isfunction(L, 1) && lua_getinfo(L, ">S", &called) &&
        called.source[0] == '=' && called.linedefined > 0)
        lua_pushfstring(L, "%s:%d: ", called.short_src, called.linedefined);
    else
        lua_pushstring(L, line);
    return 1;
}

/* The worker's own Lua gets these as an argument. No script can `require` them. */
static int run_worker(lua_State *L)
{
    static const luaL_Reg libraries[] = {
        {LUA_GNAME, luaopen_base},       {LUA_COLIBNAME, luaopen_coroutine},
        {LUA_TABLIBNAME, luaopen_table}, {LUA_STRLIBNAME, luaopen_string},
        {LUA_MATHLIBNAME, luaopen_math}, {LUA_UTF8LIBNAME, luaopen_utf8},
        {LUA_OSLIBNAME, luaopen_os},
    };
    static const luaL_Reg primitives[] = {
        {"receive", receive_frame},      {"send", send_frame}, {"begin_call", begin_call},
        {"search", modules_search_pure}, {"where", where},     {NULL, NULL},
    };
    for (size_t index = 0; index < COUNT_OF(libraries); index++) {
        luaL_requiref(L, libraries[index].name, libraries[index].func, true);
        lua_pop(L, 1);
    }
    lua_pushcfunction(L, modules_search_pure);
    lua_pushliteral(L, "agentrun.worker.boot");
    lua_call(L, 1, 1);
    luaL_newlib(L, primitives);
    lua_call(L, 1, 0);
    return 0;
}

bool worker_confine(bool is_optional, struct error *error)
{
    /* These are all that there is on a system without seccomp. */
    static const struct rlimit none = {0, 0};
    setrlimit(RLIMIT_NPROC, &none);
    setrlimit(RLIMIT_FSIZE, &none);
    setrlimit(RLIMIT_NOFILE, &none);
    return jail_enter(NULL, 0, is_optional, error);
}

int worker_main(bool is_jail_optional)
{
    /* Files that Lua's `io` has opened survive an exec, and the jail allows reading and writing. */
    fd_close_from(HELPER_SOCKET + 1);
    process_end_with_parent();
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);

    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    const struct timeval tick = {.tv_usec = TICK_MS * 1000L};
    setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL);

    struct error error;
    if (!worker_confine(is_jail_optional, &error))
        stop(error.message);

    state = must(lua_newstate(allocate_within_limit, NULL));
    lua_pushcfunction(state, run_worker);
    lua_pcall(state, 0, 0, 0);
    const char *message = lua_tostring(state, -1);
    stop(message != NULL ? message : "the script worker failed");
}
