#include "sandbox/sandbox.h"

#include "base/fd.h"
#include "base/loop.h"
#include "base/memory.h"
#include "process/census.h"
#include "process/spawn.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ANSWER_PATIENCE_MS = 20000,
    CLOSE_PATIENCE_MS = 5000
};

static const struct backend *const backends[] = {
    &bubblewrap_backend, &container_backend, &machine_backend,
#ifdef __linux__
    &landlock_backend,
#endif
#ifdef __APPLE__
    &seatbelt_backend,
#endif
    &unconfined_backend,
};

struct sandbox {
    const struct backend *backend;
    struct list launch_command;
    pid_t launcher; /* 0 once it is gone */
    int socket;
    int launcher_stderr;
    struct event *incoming;
    struct command *commands;
    uint32_t last_id;
};

static void forget(struct command *command)
{
    struct command **link = &command->sandbox->commands;
    while (*link != command)
        link = &(*link)->next;
    *link = command->next;
    command->sandbox = NULL;
}

static void report_exit(struct command *command, int wait_status)
{
    forget(command);
    command->on_exit(command, wait_status);
}

void sandbox_dismiss(struct sandbox *sandbox)
{
    shutdown(sandbox->socket, SHUT_WR);
    process_resume(sandbox->launcher);
}

static void shut_down(struct sandbox *sandbox, int patience_ms)
{
    if (sandbox->launcher == 0)
        return;
    if (sandbox->incoming != NULL)
        event_del(sandbox->incoming);
    sandbox_dismiss(sandbox);
    process_reap(sandbox->launcher, sandbox->socket, patience_ms);
    sandbox->launcher = 0;
    while (sandbox->commands != NULL)
        report_exit(sandbox->commands, SIGKILL);
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static bool transmit(const struct sandbox *sandbox, const struct message *message)
{
    process_resume(sandbox->launcher);
    return message_send(sandbox->socket, message);
}

/* Reads one message, and acts on it if it is an exit. If none comes, the sandbox is over. */
static bool receive(struct sandbox *sandbox, struct message *message)
{
    if (!process_await(sandbox->launcher, sandbox->socket, ANSWER_PATIENCE_MS) ||
        !message_receive(sandbox->socket, message)) {
        shut_down(sandbox, CLOSE_PATIENCE_MS);
        return false;
    }
    struct command *command = message->head.type == MESSAGE_EXITED ? sandbox->commands : NULL;
    while (command != NULL && command->id != message->head.job)
        command = command->next;
    if (command != NULL)
        report_exit(command, message->head.value);
    return true;
}

static void on_incoming(evutil_socket_t fd, short what, void *argument)
{
    (void)what;
    struct message message;
    if (is_readable(fd) && receive(argument, &message))
        message_free(&message);
}

/* The init answers at once, so this waits without the event loop. */
static bool ask(struct sandbox *sandbox, const struct message *request, struct message *reply,
                struct error *error)
{
    bool connected = sandbox->launcher != 0 && transmit(sandbox, request);
    while (connected && receive(sandbox, reply)) {
        if (reply->head.type == MESSAGE_DONE)
            return true;
        bool refused = reply->head.type == MESSAGE_FAILED;
        if (refused)
            fail(error, "%.*s", (int)reply->body.length, reply->body.data);
        message_free(reply);
        errno = reply->head.value;
        if (refused)
            return false;
    }
    errno = EPIPE;
    return fail(error, "the sandbox has ended unexpectedly");
}

static bool launch(struct sandbox *sandbox, const int *network, struct error *error)
{
    int sockets[2] = {-1, -1};
    int errors[2] = {-1, -1};
    bool launched = fd_socket_pair(sockets, error) && fd_pipe(errors, error);
    struct spawn spawn = {
        .argv = sandbox->launch_command.items,
        .fds = {-1, -1, errors[1], sockets[1]},
        .prepare = network != NULL ? shared_network_enter : NULL,
        .context = network,
    };
    launched = launched && process_spawn(&spawn, &sandbox->launcher, error);
    sandbox->socket = sockets[0];
    sandbox->launcher_stderr = errors[0];
    fd_close(&sockets[1]);
    fd_close(&errors[1]);
    return launched;
}

static bool await_ready(struct sandbox *sandbox, struct error *error)
{
    struct message ready;
    if (receive(sandbox, &ready)) {
        message_free(&ready);
        return (ready.head.type == MESSAGE_READY && ready.head.value == PROTOCOL_VERSION) ||
               fail(error, "the agentrun inside the sandbox is another version");
    }
    char complaint[512] = "";
    fd_set_nonblocking(sandbox->launcher_stderr);
    if (read(sandbox->launcher_stderr, complaint, sizeof complaint - 1) <= 0)
        return fail(error, "%s did not start it", sandbox->launch_command.items[0]);
    return fail(error, "%.*s", (int)strcspn(complaint, "\n"), complaint);
}

static bool choose_backend(struct sandbox *sandbox, const char *name, struct error *error)
{
    for (size_t index = 0; index < COUNT_OF(backends); index++) {
        if (strcmp(backends[index]->name, name) == 0) {
            sandbox->backend = backends[index];
            return true;
        }
    }
    fail(error, "this agentrun has no back end named %s", name);
    return false;
}

struct sandbox *sandbox_open(const struct plan *plan, struct error *error)
{
    struct sandbox *sandbox = allocate(sizeof *sandbox);
    sandbox->socket = sandbox->launcher_stderr = -1;
    char executable[PATH_MAX];
    if (!choose_backend(sandbox, plan->backend, error) || !process_executable(executable, error) ||
        !sandbox->backend->command(plan, executable, &sandbox->launch_command, error) ||
        !launch(sandbox, plan->network, error)) {
        sandbox_close(sandbox);
        return NULL;
    }
    return sandbox;
}

int sandbox_socket(const struct sandbox *sandbox)
{
    return sandbox->socket;
}

bool sandbox_await(struct sandbox *sandbox, struct error *error)
{
    if (!await_ready(sandbox, error))
        return false;
    sandbox->incoming =
        must(event_new(loop_base(), sandbox->socket, EV_READ | EV_PERSIST, on_incoming, sandbox));
    event_add(sandbox->incoming, NULL);
    return true;
}

void sandbox_kill(struct sandbox *sandbox)
{
    shut_down(sandbox, 0);
}

void sandbox_close(struct sandbox *sandbox)
{
    shut_down(sandbox, CLOSE_PATIENCE_MS);
    if (sandbox->incoming != NULL)
        event_free(sandbox->incoming);
    fd_close(&sandbox->socket);
    fd_close(&sandbox->launcher_stderr);
    list_free(&sandbox->launch_command);
    free(sandbox);
}

const struct isolation *sandbox_isolation(const struct sandbox *sandbox)
{
    return &sandbox->backend->isolation;
}

const struct list *sandbox_launch_command(const struct sandbox *sandbox)
{
    return &sandbox->launch_command;
}

pid_t sandbox_launcher(const struct sandbox *sandbox)
{
    return sandbox->launcher;
}

bool sandbox_listen(struct sandbox *sandbox, int *port, int *listener, struct error *error)
{
    struct message request = {.head = {.type = MESSAGE_LISTEN, .value = *port}};
    struct message reply = {0};
    if (!ask(sandbox, &request, &reply, error))
        return false;
    *port = reply.head.value;
    *listener = reply.fds[0];
    buffer_free(&reply.body);
    return true;
}

/* For a request whose answer is `count` descriptors. */
static bool ask_for_fds(struct sandbox *sandbox, const struct message *request, int *fds,
                        uint32_t count, struct error *error)
{
    struct message reply = {0};
    if (!ask(sandbox, request, &reply, error))
        return false;
    bool is_whole = reply.head.fd_count == count;
    if (is_whole) {
        memcpy(fds, reply.fds, count * sizeof(int));
        reply.head.fd_count = 0;
    }
    message_free(&reply);
    return is_whole || fail(error, "this sandbox cannot hand out descriptors");
}

bool sandbox_connect(struct sandbox *sandbox, int port, int *connection, struct error *error)
{
    struct message request = {.head = {.type = MESSAGE_CONNECT, .value = port}};
    return ask_for_fds(sandbox, &request, connection, 1, error);
}

bool sandbox_ports(struct sandbox *sandbox, struct buffer *lines, struct error *error)
{
    struct message request = {.head.type = MESSAGE_PORTS};
    struct message reply = {0};
    if (!ask(sandbox, &request, &reply, error))
        return false;
    buffer_append(lines, reply.body.data, reply.body.length);
    message_free(&reply);
    return true;
}

bool sandbox_network(struct sandbox *sandbox, int fds[NETWORK_FD_COUNT], struct error *error)
{
    struct message request = {.head.type = MESSAGE_NETWORK};
    return ask_for_fds(sandbox, &request, fds, NETWORK_FD_COUNT, error);
}

bool sandbox_terminal(struct sandbox *sandbox, int ends[2], struct error *error)
{
    struct message request = {.head.type = MESSAGE_TERMINAL};
    return ask_for_fds(sandbox, &request, ends, 2, error);
}

bool sandbox_add_cgroup(struct sandbox *sandbox, int entrance, struct error *error)
{
    struct message request = {.head = {.type = MESSAGE_CGROUP, .fd_count = 1}, .fds = {entrance}};
    struct message reply = {0};
    if (!ask(sandbox, &request, &reply, error))
        return false;
    message_free(&reply);
    return true;
}

int64_t sandbox_memory_bytes(const struct sandbox *sandbox)
{
    return sandbox->commands == NULL
               ? 0
               : census_tree_memory_bytes(sandbox->launcher, census_memory_bytes);
}

void sandbox_kill_commands(const struct sandbox *sandbox)
{
    for (const struct command *each = sandbox->commands; each != NULL; each = each->next)
        sandbox_signal(each, SIGKILL);
}

bool sandbox_spawn(struct sandbox *sandbox, struct command *command, const struct buffer *fields,
                   const int streams[3], struct error *error)
{
    struct message request = {
        .head = {.type = MESSAGE_SPAWN, .job = ++sandbox->last_id, .fd_count = 3},
        .fds = {streams[0], streams[1], streams[2]},
        .body = *fields,
    };
    struct message reply = {0};
    if (!ask(sandbox, &request, &reply, error))
        return false;
    message_free(&reply);
    command->sandbox = sandbox;
    command->id = request.head.job;
    command->next = sandbox->commands;
    sandbox->commands = command;
    return true;
}

void sandbox_signal(const struct command *command, int number)
{
    struct message message = {
        .head = {.type = MESSAGE_SIGNAL, .job = command->id, .value = number},
    };
    if (command->sandbox != NULL)
        transmit(command->sandbox, &message);
}

void sandbox_abandon(struct command *command)
{
    sandbox_signal(command, SIGKILL);
    if (command->sandbox != NULL)
        forget(command);
}
