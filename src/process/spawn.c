#include "process/spawn.h"

#include "base/clock.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

enum {
    RESUME_INTERVAL_MS = 100,
    EXIT_NOT_STARTED = 127,
};

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool tie_to(pid_t parent, enum spawn_tie tie)
{
    if (tie != SPAWN_IN_OUR_GROUP && setsid() < 0)
        return false;
    if (tie == SPAWN_DETACHED) {
        pid_t grandchild = fork();
        if (grandchild > 0)
            _exit(0);
        return grandchild == 0;
    }
    if (tie != SPAWN_ENDS_WITH_US)
        return true;
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGTERM);
#endif
    /* The parent may have ended before that took effect. */
    return getppid() == parent;
}

static int copy_out_of_the_way(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, HELPER_SOCKET + 1);
}

/* Each is copied first, since it may have the number that another is to get. */
static bool set_descriptors(const int fds[HELPER_SOCKET + 1])
{
    int count = fds[HELPER_SOCKET] < 0 ? HELPER_SOCKET : HELPER_SOCKET + 1;
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int copies[HELPER_SOCKET + 1];
    for (int fd = 0; fd < count; fd++)
        copies[fd] = copy_out_of_the_way(fds[fd] < 0 ? nothing : fds[fd]);
    for (int fd = 0; fd < count; fd++) {
        if (dup2(copies[fd], fd) != fd)
            return false;
    }
    return true;
}

/* We have threads, so only async-signal-safe functions may be called from here. The memory may be
 * the parent's, so nothing but the stack may be written. */
static _Noreturn void become(const struct spawn *spawn, pid_t parent, int report)
{
    static char *const no_variables[] = {NULL};
    if (report <= HELPER_SOCKET)
        report = copy_out_of_the_way(report);
    reset_signals();
    if ((spawn->prepare == NULL || spawn->prepare(spawn->context)) && tie_to(parent, spawn->tie) &&
        (spawn->folder == NULL || chdir(spawn->folder) == 0) && set_descriptors(spawn->fds))
        execve(spawn->argv[0], spawn->argv, spawn->variables ? spawn->variables : no_variables);
    int cause = errno;
    fd_write_all(report, &cause, sizeof cause);
    _exit(EXIT_NOT_STARTED);
}

/* A fork copies our page tables, and then each page that either side writes. A child that only
 * arranges its descriptors can borrow our memory instead, since we wait for its exec anyway. */
static pid_t start_child(const struct spawn *spawn, int report)
{
    pid_t parent = getpid();
#ifdef __linux__
    bool can_borrow = spawn->prepare == NULL && spawn->tie != SPAWN_DETACHED;
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t child = can_borrow ? vfork() : fork();
#else
    pid_t child = fork();
#endif
    if (child == 0)
        become(spawn, parent, report); /* NOLINT(clang-analyzer-unix.Vfork) */
    return child;
}

bool process_spawn(const struct spawn *spawn, pid_t *pid, struct error *error)
{
    *pid = 0;
    int report[2];
    if (!fd_pipe(report, error))
        return false;

    /* Until the child has dropped our handlers, they would report its signals to our event loop. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = start_child(spawn, report[1]);
    int cause = errno;
    fd_close(&report[1]);
    bool is_started = child > 0 && !fd_read_all(report[0], &cause, sizeof cause);
    fd_close(&report[0]);
    if (is_started && spawn->tie != SPAWN_DETACHED)
        *pid = child;
    else if (child > 0)
        waitpid(child, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return is_started || fail_errno(error, "cannot start %s", spawn->argv[0]);
}

void process_resume(pid_t pid)
{
    if (pid > 1)
        kill(-pid, SIGCONT);
}

bool process_await(pid_t pid, int fd, int patience_ms)
{
    int64_t deadline_ms = clock_monotonic_ms() + patience_ms;
    while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, RESUME_INTERVAL_MS) <= 0) {
        process_resume(pid);
        if (clock_monotonic_ms() >= deadline_ms)
            return false;
    }
    return true;
}

static bool reaches_end(pid_t pid, int fd, int patience_ms)
{
    int64_t deadline_ms = clock_monotonic_ms() + patience_ms;
    for (int64_t left_ms = patience_ms; left_ms > 0; left_ms = deadline_ms - clock_monotonic_ms()) {
        char ignored[4096];
        if (process_await(pid, fd, (int)left_ms) && read(fd, ignored, sizeof ignored) <= 0)
            return true;
    }
    return false;
}

int process_reap(pid_t pid, int exit_fd, int patience_ms)
{
    if (!reaches_end(pid, exit_fd, patience_ms)) {
        kill(pid, SIGKILL);
        process_resume(pid);
    }
    int status = 0;
    for (pid_t changed; (changed = waitpid(pid, &status, WUNTRACED)) > 0 || errno == EINTR;) {
        if (changed > 0 && !WIFSTOPPED(status))
            break;
        process_resume(pid);
    }
    return status;
}
