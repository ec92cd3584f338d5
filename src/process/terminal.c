#include "process/terminal.h"

#include "base/fd.h"
#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* Signal handlers need it, so it is global. */
static struct {
    int fd;
    struct termios before;
    struct termios wanted;
    char farewell[512];
} taken = {.fd = -1};

static void set_modes(const struct termios *modes)
{
    pid_t foreground = tcgetpgrp(taken.fd);
    if (taken.fd >= 0 && (foreground < 0 || foreground == getpgrp()))
        tcsetattr(taken.fd, TCSANOW, modes);
}

static void on_signal(int number)
{
    int cause = errno;
    if (taken.fd >= 0)
        fd_write_all(taken.fd, taken.farewell, strlen(taken.farewell));
    set_modes(&taken.before);
    if (number == SIGTSTP) {
        raise(SIGSTOP);
        set_modes(&taken.wanted);
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = cause;
}

void terminal_set_farewell(const char *farewell)
{
    snprintf(taken.farewell, sizeof taken.farewell, "%s", farewell);
}

void terminal_take(int fd, enum terminal_mode mode, const char *farewell)
{
    terminal_release();
    if (tcgetattr(fd, &taken.before) != 0)
        return;
    taken.wanted = taken.before;
    if (mode == TERMINAL_RAW)
        cfmakeraw(&taken.wanted);
    else
        taken.wanted.c_lflag &= ~(tcflag_t)ECHO;
    terminal_set_farewell(farewell);
    taken.fd = fd;

    const struct sigaction handler = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    static const int numbers[] = {SIGTSTP, SIGABRT, SIGSEGV, SIGBUS, SIGUSR1, SIGUSR2, SIGALRM};
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        sigaction(numbers[index], &handler, NULL);
    atexit(terminal_release);
    set_modes(&taken.wanted);
}

void terminal_release(void)
{
    set_modes(&taken.before);
    taken.fd = -1;
}

void terminal_suspend(void)
{
    struct sigaction handler;
    set_modes(&taken.before);
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &handler);
    kill(0, SIGTSTP);
    tcdrain(taken.fd); /* After `bg`, this stops us again. */
    sigaction(SIGTSTP, &handler, NULL);
    set_modes(&taken.wanted);
}

void terminal_discard_input(int fd)
{
    tcflush(fd, TCIFLUSH);
}

bool terminal_is_foreground(int fd)
{
    return tcgetpgrp(fd) == getpgrp();
}

bool terminal_size(int fd, int *columns, int *rows)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0)
        return false;
    *columns = size.ws_col;
    *rows = size.ws_row;
    return true;
}

void terminal_copy_size(int from, int to, int fewer_columns)
{
    struct winsize size;
    if (ioctl(from, TIOCGWINSZ, &size) != 0)
        return;
    if (size.ws_col > fewer_columns)
        size.ws_col = (unsigned short)(size.ws_col - fewer_columns);
    ioctl(to, TIOCSWINSZ, &size);
}

void terminal_copy_modes(int from, int to)
{
    struct termios modes;
    if (tcgetattr(from, &modes) == 0)
        tcsetattr(to, TCSANOW, &modes);
}
