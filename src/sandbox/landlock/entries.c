#ifdef __linux__

#include "sandbox/landlock/entries.h"

#include "base/fd.h"
#include "base/memory.h"
#include "sandbox/landlock/journal.h"
#include "sandbox/landlock/spares.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LEFT_TO_LANDLOCK = INT_MIN,
    KEPT_OPEN_FLAGS = O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC,
};

const struct entry_call entry_calls[] = {
#ifdef SYS_open
    {SYS_open, ENTRY_OPEN, false, 1, 0},
    {SYS_creat, ENTRY_OPEN, false, -1, O_CREAT | O_WRONLY | O_TRUNC},
    {SYS_mkdir, ENTRY_MAKE_FOLDER, false, -1, 0},
    {SYS_unlink, ENTRY_REMOVE, false, -1, 0},
    {SYS_rmdir, ENTRY_REMOVE, false, -1, AT_REMOVEDIR},
    {SYS_rename, ENTRY_RENAME, false, -1, 0},
#endif
    {SYS_openat, ENTRY_OPEN, true, 2, 0},
    {SYS_mkdirat, ENTRY_MAKE_FOLDER, true, -1, 0},
    {SYS_unlinkat, ENTRY_REMOVE, true, 2, 0},
    {SYS_renameat, ENTRY_RENAME, true, -1, 0},
    {SYS_renameat2, ENTRY_RENAME, true, 4, 0},
};
const size_t entry_call_count = COUNT_OF(entry_calls);

/* A name in a folder. */
struct entry {
    char path[PATH_MAX];
    const char *name; /* in `path` */
    int base;         /* the caller's descriptor that the path starts from */
    int folder;
    const struct split *split; /* if the folder is one */
    struct stat status;        /* without a mode, if nothing is there */
};

/* `first` is the position of the path, or of the descriptor before it. */
static bool read_entry(const struct call *call, const struct entry_call *shape, int first,
                       struct entry *entry)
{
    char *path = entry->path;
    entry->base = shape->has_folders ? call_integer(call, first) : AT_FDCWD;
    if (call_read_text(call, first + shape->has_folders, path, sizeof entry->path) != 0)
        return false;
    size_t length = strlen(path);
    while (shape->action != ENTRY_OPEN && length > 0 && path[length - 1] == '/')
        path[--length] = '\0';
    const char *slash = strrchr(path, '/');
    entry->name = slash == NULL ? path : slash + 1;
    return *entry->name != '\0' && strcmp(entry->name, ".") != 0 && strcmp(entry->name, "..") != 0;
}

static bool locate(const struct call *call, const struct policy *policy, struct entry *entry)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s", (int)(entry->name - entry->path), entry->path);
    entry->folder = call_resolve(call, entry->base, parent, true);
    if (entry->folder < 0) {
        entry->folder = -1;
        return false;
    }
    entry->split = policy_find_split(policy, entry->folder);
    entry->status.st_mode = 0;
    return entry->split == NULL ||
           fstatat(entry->folder, entry->name, &entry->status, AT_SYMLINK_NOFOLLOW) == 0 ||
           errno == ENOENT;
}

static bool is_free(const struct policy *policy, const struct entry *entry)
{
    return entry->split != NULL && entry->status.st_mode == 0 &&
           !(entry->split->is_shared && policy_reserves(policy, entry->name));
}

/* Judged by the inode, so a hidden file is safe under any spelling, and after a save replaces it.
 */
static bool is_own(const struct policy *policy, const struct entry *entry)
{
    mode_t mode = entry->status.st_mode;
    if (entry->split == NULL || mode == 0)
        return false;
    if (spares_include(&entry->status))
        return true;
    if (entry->split->is_shared)
        return false;
    return S_ISLNK(mode) || S_ISSOCK(mode) || policy_has_entry(policy, &entry->status);
}

static mode_t masked_mode(const struct call *call, int argument)
{
    int mask = call_look_up(call, "status", "\nUmask:");
    return (mode_t)(call_integer(call, argument) & ~(mask < 0 ? S_IRWXG | S_IRWXO : mask)) &
           ALLPERMS;
}

/* Programs that load a .env fail if they cannot open it, so a hidden file reads as empty. */
static int open_entry(const struct call *call, const struct entry_call *shape, int flags,
                      const struct policy *policy, struct entry *entry)
{
    bool is_creating = (flags & O_CREAT) != 0;
    if ((flags & (O_PATH | O_DIRECTORY)) != 0 ||
        !(is_creating || policy_hides_name(policy, entry->name)) || !locate(call, policy, entry))
        return LEFT_TO_LANDLOCK;
    if (is_creating && is_free(policy, entry)) {
        mode_t mode = masked_mode(call, shape->flags < 0 ? 1 : shape->flags + 1);
        int fd = spares_place_file(entry->folder, entry->name, flags & KEPT_OPEN_FLAGS, mode);
        return fd == -EEXIST ? LEFT_TO_LANDLOCK : fd;
    }
    if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != O_RDONLY || entry->split == NULL ||
        !policy_hides_entry(policy, entry->split, entry->name))
        return LEFT_TO_LANDLOCK;
    int empty = memfd_create("hidden", MFD_CLOEXEC);
    return empty < 0 ? LEFT_TO_LANDLOCK : empty;
}

static int remove_entry(const struct entry *entry, int flags)
{
    if (flags == AT_REMOVEDIR)
        return spares_remove_folder(entry->folder, entry->name);
    spares_keep_file(entry->folder, entry->name);
    return unlinkat(entry->folder, entry->name, flags) == 0 ? 0 : -errno;
}

/* What comes from an ordinary folder would arrive without rights. Programs know EXDEV, and copy. */
static int rename_entry(const struct policy *policy, const struct entry *from,
                        const struct entry *to, unsigned flags)
{
    if (from->split == NULL)
        return to->split == NULL ? LEFT_TO_LANDLOCK : -EXDEV;
    if (!is_own(policy, from) || (flags & ~(unsigned)RENAME_NOREPLACE) != 0)
        return LEFT_TO_LANDLOCK;
    if (from->split != to->split &&
        (from->split->is_shared || (to->split != NULL && to->split->is_shared)))
        return -EXDEV;
    if (to->split == NULL) {
        if (!policy_may_change(policy, to->folder))
            return LEFT_TO_LANDLOCK;
    } else if (is_own(policy, to)) {
        spares_keep_file(to->folder, to->name);
    } else if (is_free(policy, to)) {
        flags = RENAME_NOREPLACE; /* The host may take the name meanwhile. */
    } else {
        return LEFT_TO_LANDLOCK;
    }
    return renameat2(from->folder, from->name, to->folder, to->name, flags) == 0 ? 0 : -errno;
}

static void note_append(const struct call *call, const struct policy *policy, struct entry *entry)
{
    if (policy->journal != NULL && journal_is_reflog(entry->path) && locate(call, policy, entry))
        journal_add(policy->journal, entry->folder, entry->name);
    fd_close(&entry->folder);
}

static int act(const struct call *call, const struct entry_call *shape, int flags,
               const struct policy *policy, struct entry entries[2])
{
    struct entry *entry = &entries[0];
    int next = 1 + shape->has_folders;
    if (!read_entry(call, shape, 0, entry))
        return LEFT_TO_LANDLOCK;
    if (shape->action == ENTRY_OPEN && (flags & O_APPEND) != 0)
        note_append(call, policy, entry);
    if (shape->action == ENTRY_OPEN)
        return open_entry(call, shape, flags, policy, entry);
    if (!locate(call, policy, entry))
        return LEFT_TO_LANDLOCK;
    if (shape->action == ENTRY_MAKE_FOLDER && is_free(policy, entry))
        return spares_place_folder(entry->folder, entry->name, masked_mode(call, next));
    if (shape->action == ENTRY_REMOVE && is_own(policy, entry))
        return remove_entry(entry, flags);
    if (shape->action == ENTRY_RENAME && read_entry(call, shape, next, &entries[1]) &&
        locate(call, policy, &entries[1]))
        return rename_entry(policy, entry, &entries[1], (unsigned)flags);
    return LEFT_TO_LANDLOCK;
}

static void answer_entry_call(const struct call *call, const struct entry_call *shape,
                              const struct policy *policy)
{
    struct entry entries[2] = {{.folder = -1}, {.folder = -1}};
    int flags = shape->flags < 0 ? shape->fixed_flags : call_integer(call, shape->flags);
    int result = act(call, shape, flags, policy, entries);
    if (result == LEFT_TO_LANDLOCK) {
        call_proceed(call);
    } else if (shape->action == ENTRY_OPEN && result >= 0) {
        call_hand_over_fd(call, result, flags & O_CLOEXEC);
    } else {
        call_return(call, result);
    }
    fd_close(&entries[0].folder);
    fd_close(&entries[1].folder);
}

bool entries_answer(const struct call *call, const struct policy *policy)
{
    for (size_t index = 0; index < entry_call_count; index++) {
        if (entry_calls[index].number == call->notice.data.nr) {
            answer_entry_call(call, &entry_calls[index], policy);
            return true;
        }
    }
    return false;
}

#endif
