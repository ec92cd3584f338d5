/* agentrun.core.sandbox: sandboxes and the jobs in them. */
#include "sandbox/job.h"
#include "sandbox/landlock/launch.h"
#include "sandbox/sandbox.h"
#include "script/host.h"
#include "script/modules.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#define SANDBOX_TYPE "agentrun.sandbox"
#define JOB_TYPE "agentrun.job"

static const char *const intent_names[] = {"read", "write", "protect", "hide", "link", NULL};
static const char *const clock_names[] = {"timeout", "idle", "linger", NULL};

struct bound_job {
    struct job job;
    struct buffer fields;
    struct script_callback on_end;
};

static struct sandbox *check_sandbox(lua_State *L)
{
    struct sandbox **sandbox = luaL_checkudata(L, 1, SANDBOX_TYPE);
    luaL_argcheck(L, *sandbox != NULL, 1, "the sandbox is closed");
    return *sandbox;
}

/* The rules live in a userdata, which stays on the stack. */
static void read_rules(lua_State *L, int index, struct plan *plan)
{
    lua_getfield(L, index, "rules");
    int list = lua_gettop(L);
    luaL_checktype(L, list, LUA_TTABLE);
    plan->rule_count = lua_rawlen(L, list);
    struct rule *rules = lua_newuserdatauv(L, plan->rule_count * sizeof *rules, 0);
    for (size_t at = 0; at < plan->rule_count; at++) {
        lua_geti(L, list, (lua_Integer)at + 1);
        rules[at].path = script_text_field(L, -1, "path");
        rules[at].source = script_text_field(L, -1, "source");
        rules[at].lower = script_text_field(L, -1, "lower");
        rules[at].work = script_text_field(L, -1, "work");
        luaL_argcheck(L, rules[at].path != NULL, index, "a rule has no path");
        lua_getfield(L, -1, "intent");
        rules[at].intent = (enum intent)luaL_checkoption(L, -1, NULL, intent_names);
        lua_pop(L, 2);
    }
    plan->rules = rules;
}

static void read_options(lua_State *L, int index, struct plan *plan)
{
    if (lua_getfield(L, index, "options") != LUA_TTABLE)
        return;
    int list = lua_gettop(L);
    plan->option_count = lua_rawlen(L, list);
    const char **options = lua_newuserdatauv(L, plan->option_count * sizeof *options, 0);
    for (size_t at = 0; at < plan->option_count; at++, lua_pop(L, 1)) {
        luaL_argcheck(L, lua_geti(L, list, (lua_Integer)at + 1) == LUA_TSTRING, index,
                      "an option is not a string");
        options[at] = script_check_text(L, -1);
    }
    plan->options = options;
}

static void read_network(lua_State *L, int index, struct plan *plan, int fds[NETWORK_FD_COUNT])
{
    if (lua_getfield(L, index, "network") != LUA_TTABLE)
        return;
    for (int at = 0; at < NETWORK_FD_COUNT; at++, lua_pop(L, 1)) {
        lua_geti(L, -1, at + 1);
        fds[at] = (int)luaL_checkinteger(L, -1);
    }
    plan->network = fds;
}

static int offered_abi(lua_State *L)
{
#ifdef __linux__
    lua_pushinteger(L, landlock_abi());
#else
    lua_pushinteger(L, 0);
#endif
    return 1;
}

/* Leaves the new sandbox on top of the stack. */
static struct sandbox **start(lua_State *L, struct error *error)
{
    struct plan plan = {
        .backend = script_text_field(L, 1, "backend"),
        .launcher = script_text_field(L, 1, "launcher"),
        .workdir = script_text_field(L, 1, "workdir"),
    };
    luaL_argcheck(L, plan.backend && plan.workdir, 1, "a plan needs a backend and a workdir");
    read_rules(L, 1, &plan);
    read_options(L, 1, &plan);
    int network[NETWORK_FD_COUNT];
    read_network(L, 1, &plan, network);

    struct sandbox **sandbox = script_new_object(L, SANDBOX_TYPE, sizeof(struct sandbox *));
    *sandbox = sandbox_open(&plan, error);
    return sandbox;
}

static int launch(lua_State *L)
{
    struct error error;
    struct sandbox **sandbox = start(L, &error);
    if (*sandbox == NULL)
        return script_failure(L, &error);
    lua_pushinteger(L, sandbox_socket(*sandbox));
    return 2;
}

static int await_ready(lua_State *L)
{
    struct error error;
    return script_result(L, sandbox_await(check_sandbox(L), &error), &error);
}

static int open_sandbox(lua_State *L)
{
    struct error error;
    struct sandbox **sandbox = start(L, &error);
    if (*sandbox == NULL)
        return script_failure(L, &error);
    if (sandbox_await(*sandbox, &error))
        return 1;
    sandbox_close(*sandbox);
    *sandbox = NULL;
    return script_failure(L, &error);
}

static int dismiss(lua_State *L)
{
    sandbox_dismiss(check_sandbox(L));
    return 0;
}

static int close_sandbox(lua_State *L)
{
    struct sandbox **sandbox = luaL_checkudata(L, 1, SANDBOX_TYPE);
    if (*sandbox != NULL)
        sandbox_close(*sandbox);
    *sandbox = NULL;
    return 0;
}

static int isolation(lua_State *L)
{
    const struct isolation *holds = sandbox_isolation(check_sandbox(L));
    lua_newtable(L);
    script_set_boolean(L, "writes", holds->writes);
    script_set_boolean(L, "reads", holds->reads);
    script_set_boolean(L, "network", holds->network);
    script_set_boolean(L, "processes", holds->processes);
    script_set_boolean(L, "protected", holds->protected_paths);
    return 1;
}

static int launch_command(lua_State *L)
{
    const struct list *argv = sandbox_launch_command(check_sandbox(L));
    lua_newtable(L);
    for (size_t index = 0; index < argv->count; index++) {
        lua_pushstring(L, argv->items[index]);
        lua_seti(L, -2, (lua_Integer)index + 1);
    }
    return 1;
}

static int push_pair(lua_State *L, int first, int second)
{
    lua_pushinteger(L, first);
    lua_pushinteger(L, second);
    return 2;
}

static int listen_inside(lua_State *L)
{
    int port = (int)luaL_optinteger(L, 2, 0);
    int listener;
    struct error error;
    if (!sandbox_listen(check_sandbox(L), &port, &listener, &error))
        return script_failure(L, &error);
    return push_pair(L, listener, port);
}

static int connect_inside(lua_State *L)
{
    int connection;
    struct error error;
    if (!sandbox_connect(check_sandbox(L), (int)luaL_checkinteger(L, 2), &connection, &error))
        return script_failure(L, &error);
    lua_pushinteger(L, connection);
    return 1;
}

static int list_ports(lua_State *L)
{
    struct buffer lines = {0};
    struct error error;
    if (!sandbox_ports(check_sandbox(L), &lines, &error))
        return script_failure(L, &error);
    lua_pushlstring(L, lines.data, lines.length);
    buffer_free(&lines);
    return 1;
}

static int open_network(lua_State *L)
{
    int fds[NETWORK_FD_COUNT];
    struct error error;
    if (!sandbox_network(check_sandbox(L), fds, &error))
        return script_failure(L, &error);
    return push_pair(L, fds[0], fds[1]);
}

static int launcher(lua_State *L)
{
    lua_pushinteger(L, sandbox_launcher(check_sandbox(L)));
    return 1;
}

static int open_terminal(lua_State *L)
{
    int ends[2];
    struct error error;
    if (!sandbox_terminal(check_sandbox(L), ends, &error))
        return script_failure(L, &error);
    return push_pair(L, ends[0], ends[1]);
}

static int add_cgroup(lua_State *L)
{
    struct error error;
    bool added = sandbox_add_cgroup(check_sandbox(L), (int)luaL_checkinteger(L, 2), &error);
    return script_result(L, added, &error);
}

static int memory_bytes(lua_State *L)
{
    struct sandbox **sandbox = luaL_checkudata(L, 1, SANDBOX_TYPE);
    lua_pushinteger(L, *sandbox == NULL ? 0 : sandbox_memory_bytes(*sandbox));
    return 1;
}

static int kill_commands(lua_State *L)
{
    sandbox_kill_commands(check_sandbox(L));
    return 0;
}

static void add_text(lua_State *L, int index, struct buffer *fields, enum field_tag tag)
{
    const char *text = script_check_text(L, index);
    field_add(fields, tag, text, strlen(text));
}

static void read_command(lua_State *L, int spec, struct buffer *fields)
{
    int top = lua_gettop(L);
    lua_getfield(L, spec, "cwd");
    add_text(L, -1, fields, FIELD_FOLDER);

    lua_getfield(L, spec, "argv");
    for (lua_Integer index = 1; lua_geti(L, -1, index) != LUA_TNIL; index++, lua_pop(L, 1))
        add_text(L, -1, fields, FIELD_ARGUMENT);

    lua_getfield(L, spec, "env");
    luaL_checktype(L, -1, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, -2) != 0; lua_pop(L, 2)) {
        lua_pushfstring(L, "%s=%s", script_check_text(L, -2), script_check_text(L, -1));
        add_text(L, -1, fields, FIELD_VARIABLE);
    }

    if (lua_getfield(L, spec, "files") == LUA_TTABLE) {
        for (lua_pushnil(L); lua_next(L, -2) != 0; lua_pop(L, 1)) {
            size_t length;
            const char *content = luaL_checklstring(L, -1, &length);
            add_text(L, -2, fields, FIELD_FILE_PATH);
            field_add(fields, FIELD_FILE_CONTENT, content, length);
        }
    }
    lua_settop(L, top);
}

static int push_outcome(lua_State *L, const void *data)
{
    const struct job *job = data;
    lua_newtable(L);
    if (WIFEXITED(job->wait_status))
        script_set_integer(L, "exit_code", WEXITSTATUS(job->wait_status));
    else
        script_set_integer(L, "signal", WTERMSIG(job->wait_status));
    script_set_text(L, "expired", job->expired_clock < 0 ? NULL : clock_names[job->expired_clock]);
    return 1;
}

static void on_job_end(struct job *job)
{
    script_callback_call(&((struct bound_job *)job)->on_end, push_outcome, job);
}

static int spawn(lua_State *L)
{
    struct sandbox *sandbox = check_sandbox(L);
    const int streams[] = {
        (int)script_integer_field(L, 2, "stdin", -1),
        (int)script_integer_field(L, 2, "stdout", -1),
        (int)script_integer_field(L, 2, "stderr", -1),
    };
    struct bound_job *bound = script_new_object(L, JOB_TYPE, sizeof *bound);
    bound->job.on_end = on_job_end;
    script_callback_set(L, 3, &bound->on_end);
    read_command(L, 2, &bound->fields);

    struct error error;
    bool started = job_start(&bound->job, sandbox, &bound->fields, streams, &error);
    int cause = errno;
    buffer_free(&bound->fields);
    if (started)
        return 1;
    script_failure(L, &error);
    lua_pushinteger(L, cause);
    return 3;
}

static int set_clock(lua_State *L)
{
    struct bound_job *bound = luaL_checkudata(L, 1, JOB_TYPE);
    enum job_clock clock = (enum job_clock)luaL_checkoption(L, 2, NULL, clock_names);
    job_set_clock(&bound->job, clock, luaL_optinteger(L, 3, 0));
    return 0;
}

static int is_running(lua_State *L)
{
    const struct bound_job *bound = luaL_checkudata(L, 1, JOB_TYPE);
    lua_pushboolean(L, job_is_running(&bound->job));
    return 1;
}

static int stop_job(lua_State *L)
{
    struct bound_job *bound = luaL_checkudata(L, 1, JOB_TYPE);
    job_stop(&bound->job, (int)luaL_checkinteger(L, 2));
    return 0;
}

static int signal_job(lua_State *L)
{
    const struct bound_job *bound = luaL_checkudata(L, 1, JOB_TYPE);
    int number = (int)luaL_checkinteger(L, 2);
    if (bound->job.command.sandbox != NULL)
        sandbox_signal(&bound->job.command, number);
    return 0;
}

static int close_job(lua_State *L)
{
    struct bound_job *bound = luaL_checkudata(L, 1, JOB_TYPE);
    job_free(&bound->job);
    buffer_free(&bound->fields);
    script_callback_clear(&bound->on_end);
    return 0;
}

int luaopen_agentrun_core_sandbox(lua_State *L)
{
    static const luaL_Reg sandbox_methods[] = {
        {"await", await_ready},
        {"spawn", spawn},
        {"listen", listen_inside},
        {"connect", connect_inside},
        {"ports", list_ports},
        {"network", open_network},
        {"launcher", launcher},
        {"terminal", open_terminal},
        {"add_cgroup", add_cgroup},
        {"memory_bytes", memory_bytes},
        {"kill_commands", kill_commands},
        {"isolation", isolation},
        {"launch_command", launch_command},
        {"dismiss", dismiss},
        {"close", close_sandbox},
        {NULL, NULL},
    };
    static const luaL_Reg job_methods[] = {
        {"set_clock", set_clock}, {"is_running", is_running}, {"stop", stop_job},
        {"signal", signal_job},   {"close", close_job},       {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"open", open_sandbox},
        {"launch", launch},
        {"landlock_abi", offered_abi},
        {NULL, NULL},
    };
    script_define_type(L, SANDBOX_TYPE, sandbox_methods);
    script_define_type(L, JOB_TYPE, job_methods);
    luaL_newlib(L, functions);
    return 1;
}
