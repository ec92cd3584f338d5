#ifdef __linux__

#include "sandbox/landlock/journal.h"

#include "base/fd.h"
#include "sandbox/landlock/call.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool journal_is_reflog(const char *path)
{
    return strstr(path, "logs/HEAD") != NULL || strstr(path, "logs/refs/") != NULL;
}

void journal_add(const char *journal, int folder, const char *name)
{
    char real[PATH_MAX] = "";
    int fd = open(journal, O_WRONLY | O_APPEND | O_CLOEXEC);
    bool is_added = fd >= 0 && readlink(fd_path(folder).text, real, sizeof real - 1) > 0 &&
                    dprintf(fd, "%s/%s%c", real, name, '\0') > 0;
    if (!is_added)
        unlink(journal);
    fd_close(&fd);
}

#endif
