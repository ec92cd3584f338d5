#ifdef __linux__

#include "process/census.h"

#include "base/fd.h"
#include "base/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FILE_BYTES = 8192,
    KIB = 1024,
};

/* A process that is gone gives an empty text. */
static void read_file(pid_t pid, const char *name, char text[FILE_BYTES])
{
    snprintf(text, FILE_BYTES, "/proc/%d/%s", pid, name);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, FILE_BYTES - 1);
    text[length > 0 ? length : 0] = '\0';
    fd_close(&fd);
}

/* The line is "pid (name) state parent ...", and the name may hold anything. */
static pid_t parent_of(pid_t pid)
{
    static const size_t state_length = sizeof ") S" - 1;
    char line[FILE_BYTES];
    read_file(pid, "stat", line);
    const char *rest = strrchr(line, ')');
    return rest != NULL && strlen(rest) > state_length
               ? (pid_t)strtol(rest + state_length, NULL, 10)
               : 0;
}

void census_take(struct buffer *residents)
{
    DIR *processes = opendir("/proc");
    if (processes == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0)
            continue;
        struct resident resident = {.pid = pid, .parent = parent_of(pid)};
        buffer_append(residents, &resident, sizeof resident);
    }
    closedir(processes);
}

static int64_t sum_bytes(const char *figures, const char *const labels[])
{
    int64_t bytes = 0;
    for (; *labels != NULL; labels++) {
        const char *line = strstr(figures, *labels);
        if (line != NULL)
            bytes += strtoll(line + strlen(*labels), NULL, 10) * KIB;
    }
    return bytes;
}

int64_t census_memory_bytes(pid_t pid)
{
    static const char *const labels[] = {"\nRssAnon:", "\nRssShmem:", "\nVmSwap:", NULL};
    char status[FILE_BYTES];
    read_file(pid, "status", status);
    return sum_bytes(status, labels);
}

int64_t census_memory_share_bytes(pid_t pid)
{
    static const char *const labels[] = {"\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:", NULL};
    char rollup[FILE_BYTES];
    read_file(pid, "smaps_rollup", rollup);
    return strstr(rollup, labels[0]) != NULL ? sum_bytes(rollup, labels) : census_memory_bytes(pid);
}

#endif
