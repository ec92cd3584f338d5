/* agentrun.core.loop: timers, signals and descriptors that are ready. */
#include "base/clock.h"
#include "base/loop.h"
#include "base/memory.h"
#include "script/host.h"
#include "script/modules.h"

#include <signal.h>

#define WATCH_TYPE "agentrun.watch"

struct watch {
    struct event *event;
    struct script_callback callback;
};

static void on_event(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    const struct watch *watch = argument;
    script_callback_call(&watch->callback, NULL, NULL);
}

static int watch_close(lua_State *L)
{
    struct watch *watch = luaL_checkudata(L, 1, WATCH_TYPE);
    if (watch->event != NULL)
        event_free(watch->event);
    watch->event = NULL;
    script_callback_clear(&watch->callback);
    return 0;
}

/* The callback is the second argument. */
static int push_watch(lua_State *L, int fd, short what, const struct timeval *delay)
{
    luaL_checktype(L, 2, LUA_TFUNCTION);
    struct watch *watch = script_new_object(L, WATCH_TYPE, sizeof *watch);
    script_callback_set(L, 2, &watch->callback);
    watch->event = must(event_new(loop_base(), fd, what, on_event, watch));
    if (event_add(watch->event, delay) != 0)
        return luaL_error(L, "cannot wait for descriptor or signal %d", fd);
    return 1;
}

static int loop_timer(lua_State *L)
{
    lua_Integer delay_ms = luaL_checkinteger(L, 1);
    struct timeval delay = clock_timeval(delay_ms > 0 ? delay_ms : 0);
    return push_watch(L, -1, lua_toboolean(L, 3) ? EV_PERSIST : 0, &delay);
}

static int loop_readable(lua_State *L)
{
    return push_watch(L, (int)luaL_checkinteger(L, 1), EV_READ, NULL);
}

static int loop_writable(lua_State *L)
{
    return push_watch(L, (int)luaL_checkinteger(L, 1), EV_WRITE, NULL);
}

static int loop_signal(lua_State *L)
{
    int number = (int)luaL_checkinteger(L, 1);
    struct sigaction current;
    if (number == SIGHUP && sigaction(number, NULL, &current) == 0 && current.sa_handler == SIG_IGN)
        return 0; /* nohup */
    push_watch(L, number, EV_SIGNAL | EV_PERSIST, NULL);

    /* A call that waits, such as opening a pipe with no other end, must not outlast a Ctrl-C. */
    if (number != SIGWINCH && sigaction(number, NULL, &current) == 0) {
        current.sa_flags &= ~SA_RESTART;
        sigaction(number, &current, NULL);
    }
    return 1;
}

static int loop_step(lua_State *L)
{
    int flags = lua_toboolean(L, 1) ? EVLOOP_ONCE | EVLOOP_NONBLOCK : EVLOOP_ONCE;
    int outcome = event_base_loop(loop_base(), flags);
    script_raise_callback_error(L);
    lua_pushboolean(L, outcome == 0);
    return 1;
}

int luaopen_agentrun_core_loop(lua_State *L)
{
    static const luaL_Reg methods[] = {{"close", watch_close}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"timer", loop_timer},   {"readable", loop_readable}, {"writable", loop_writable},
        {"signal", loop_signal}, {"step", loop_step},         {NULL, NULL},
    };
    script_define_type(L, WATCH_TYPE, methods);
    luaL_newlib(L, functions);
    script_set_integer(L, "SIGHUP", SIGHUP);
    script_set_integer(L, "SIGINT", SIGINT);
    script_set_integer(L, "SIGQUIT", SIGQUIT);
    script_set_integer(L, "SIGKILL", SIGKILL);
    script_set_integer(L, "SIGPIPE", SIGPIPE);
    script_set_integer(L, "SIGTERM", SIGTERM);
    script_set_integer(L, "SIGSTOP", SIGSTOP);
    script_set_integer(L, "SIGCONT", SIGCONT);
    script_set_integer(L, "SIGWINCH", SIGWINCH);
    return 1;
}
