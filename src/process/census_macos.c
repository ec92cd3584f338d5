#ifdef __APPLE__

#include "process/census.h"

#include "base/memory.h"

#include <libproc.h>
#include <stdlib.h>
#include <sys/proc.h>

/* For the processes that start between counting and listing. */
enum {
    SPARE_ROOM = 256
};

void census_take(struct buffer *residents)
{
    int room = proc_listallpids(NULL, 0) + SPARE_ROOM;
    pid_t *pids = allocate((size_t)room * sizeof *pids);
    int count = proc_listallpids(pids, room * (int)sizeof *pids);
    for (int index = 0; index < count; index++) {
        struct proc_bsdinfo info;
        if (proc_pidinfo(pids[index], PROC_PIDTBSDINFO, 0, &info, sizeof info) != sizeof info ||
            info.pbi_status == SZOMB)
            continue;
        struct resident resident = {
            .pid = pids[index],
            .parent = (pid_t)info.pbi_ppid,
            .birth = info.pbi_start_tvsec * 1000000 + info.pbi_start_tvusec,
        };
        buffer_append(residents, &resident, sizeof resident);
    }
    free(pids);
}

int64_t census_memory_bytes(pid_t pid)
{
    struct rusage_info_v0 usage;
    if (proc_pid_rusage(pid, RUSAGE_INFO_V0, (rusage_info_t *)&usage) != 0)
        return 0;
    return (int64_t)usage.ri_phys_footprint;
}

int64_t census_memory_share_bytes(pid_t pid)
{
    return census_memory_bytes(pid);
}

#endif
