/* The plan, as the broker and the init get it on their command line. */
#ifndef SANDBOX_LANDLOCK_POLICY_H
#define SANDBOX_LANDLOCK_POLICY_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"
#include "sandbox/plan.h"

#include <sys/stat.h>

/* A folder in which the broker makes, removes and renames entries. */
struct split {
    const char *path;
    struct stat status;
    bool is_shared; /* as /tmp is: all in it is hidden, but for what the sandbox makes */
};

struct policy {
    struct rule *rules;
    struct stat *targets; /* what each rule named at the start, which a rename does not change */
    size_t rule_count;
    int *ports; /* of the host's 127.0.0.1 */
    size_t port_count;
    struct stat *absent; /* hidden files of which access() says that they do not exist */
    size_t absent_count;
    struct split *splits;
    size_t split_count;
    struct buffer entries; /* the struct stat of each in them that the ruleset has granted */
    const char **reserved; /* how the names begin that may not be made in a shared folder */
    size_t reserved_count;
    const char *spares_folder;
    size_t spare_count;
    const char *journal; /* see journal.h */
    int abi;
    bool has_broker;
    bool overrides_permissions;
};

void policy_write(const struct plan *plan, struct list *argv);
bool policy_read(struct policy *policy, char **arguments, struct error *error);

/* Whether an open file lies in one of the writable trees, or in no folder at all. */
bool policy_may_change(const struct policy *policy, int fd);

/* Whether an open socket file is one that the sandbox may connect to. */
bool policy_may_connect(const struct policy *policy, int fd);

bool policy_feigns_absence(const struct policy *policy, int fd);
const struct split *policy_find_split(const struct policy *policy, int fd);
bool policy_has_entry(const struct policy *policy, const struct stat *status);
bool policy_reserves(const struct policy *policy, const char *name);

/* Whether a hidden file has this name in any folder, and in this one. */
bool policy_hides_name(const struct policy *policy, const char *name);
bool policy_hides_entry(const struct policy *policy, const struct split *split, const char *name);

bool policy_grants_port(const struct policy *policy, int port);

#endif
