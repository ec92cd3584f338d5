#include "process/census.h"

#include <stddef.h>

int64_t census_tree_memory_bytes(pid_t root, int64_t (*measure)(pid_t))
{
    struct buffer list = {0};
    census_take(&list);
    struct resident *residents = (struct resident *)list.data;
    size_t count = list.length / sizeof *residents;

    /* Descendants are swapped to the front, where each in turn is asked for its own children. */
    int64_t total_bytes = 0;
    size_t found = 0;
    for (size_t asked = 0; asked <= found; asked++) {
        pid_t parent = asked == 0 ? root : residents[asked - 1].pid;
        for (size_t index = found; index < count; index++) {
            struct resident resident = residents[index];
            if (resident.parent != parent)
                continue;
            residents[index] = residents[found];
            residents[found++] = resident;
            total_bytes += measure(resident.pid);
        }
    }
    buffer_free(&list);
    return total_bytes;
}
