#ifdef __linux__

#include "sandbox/landlock/policy.h"

#include "base/memory.h"
#include "sandbox/landlock/call.h"
#include "sandbox/landlock/launch.h"
#include "sandbox/landlock/spares.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const intent_options[] = {
    [INTENT_READ] = "--read",
    [INTENT_WRITE] = "--write",
    [INTENT_PROTECT] = "--read",
    [INTENT_HIDE] = "--hide",
};

void policy_write(const struct plan *plan, struct list *argv)
{
    for (size_t index = 0; index < plan->option_count; index++)
        list_add(argv, plan->options[index]);
    if (plan_needs_override(plan))
        list_add(argv, "--override-permissions");
    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->rule_count; rule++)
        list_add_all(argv, intent_options[rule->intent], rule->path, NULL);
}

static bool read_split_value(struct policy *policy, const char *option, const char *value)
{
    bool is_shared = strcmp(option, "--shared") == 0;
    if (is_shared || strcmp(option, "--split") == 0) {
        struct split *split = &policy->splits[policy->split_count++];
        *split = (struct split){.path = value, .is_shared = is_shared};
        lstat(value, &split->status);
    } else if (strcmp(option, "--reserved") == 0) {
        policy->reserved[policy->reserved_count++] = value;
    } else if (strcmp(option, "--spares-in") == 0) {
        policy->spares_folder = value;
    } else if (strcmp(option, "--spares") == 0) {
        policy->spare_count = strtoul(value, NULL, 10);
    } else {
        return false;
    }
    return true;
}

static bool read_value(struct policy *policy, const char *option, const char *value)
{
    int number = (int)strtol(value, NULL, 10);
    if (strcmp(option, "--port") == 0) {
        policy->ports[policy->port_count++] = number;
        return true;
    }
    if (strcmp(option, "--absent") == 0) {
        if (stat(value, &policy->absent[policy->absent_count]) == 0)
            policy->absent_count++;
        return true;
    }
    if (strcmp(option, "--journal") == 0) {
        policy->journal = value;
        return true;
    }
    if (strcmp(option, "--abi") == 0) {
        policy->abi = number < policy->abi ? number : policy->abi;
        return true;
    }
    for (size_t intent = 0; intent < COUNT_OF(intent_options); intent++) {
        if (strcmp(option, intent_options[intent]) == 0) {
            lstat(value, &policy->targets[policy->rule_count]);
            policy->rules[policy->rule_count++] =
                (struct rule){.intent = (enum intent)intent, .path = value};
            return true;
        }
    }
    return read_split_value(policy, option, value);
}

bool policy_read(struct policy *policy, char **arguments, struct error *error)
{
    size_t most = 1;
    while (arguments[most - 1] != NULL)
        most++;
    *policy = (struct policy){
        .rules = allocate(most * sizeof *policy->rules),
        .targets = allocate(most * sizeof *policy->targets),
        .ports = allocate(most * sizeof *policy->ports),
        .absent = allocate(most * sizeof *policy->absent),
        .splits = allocate(most * sizeof *policy->splits),
        .reserved = (const char **)allocate(most * sizeof *policy->reserved),
        .abi = landlock_abi(),
        .has_broker = true,
    };
    for (char **at = arguments; *at != NULL; at++) {
        if (strcmp(*at, "--no-broker") == 0)
            policy->has_broker = false;
        else if (strcmp(*at, "--override-permissions") == 0)
            policy->overrides_permissions = true;
        else if (at[1] != NULL && read_value(policy, at[0], at[1]))
            at++;
        else
            return fail(error, "the Landlock back end does not know %s", *at);
    }
    return true;
}

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

const struct split *policy_find_split(const struct policy *policy, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return NULL;
    for (size_t index = 0; index < policy->split_count; index++) {
        if (is_same_file(&policy->splits[index].status, &status))
            return &policy->splits[index];
    }
    return NULL;
}

bool policy_has_entry(const struct policy *policy, const struct stat *status)
{
    const struct stat *entries = (const struct stat *)policy->entries.data;
    for (size_t index = 0; index < policy->entries.length / sizeof *entries; index++) {
        if (is_same_file(&entries[index], status))
            return true;
    }
    return false;
}

bool policy_reserves(const struct policy *policy, const char *name)
{
    for (size_t index = 0; index < policy->reserved_count; index++) {
        if (strncmp(name, policy->reserved[index], strlen(policy->reserved[index])) == 0)
            return true;
    }
    return false;
}

static bool hides_file(const struct policy *policy, size_t index)
{
    return policy->rules[index].intent == INTENT_HIDE && S_ISREG(policy->targets[index].st_mode);
}

bool policy_hides_name(const struct policy *policy, const char *name)
{
    for (size_t index = 0; index < policy->rule_count; index++) {
        const char *slash = strrchr(policy->rules[index].path, '/');
        if (hides_file(policy, index) && slash != NULL && strcmp(slash + 1, name) == 0)
            return true;
    }
    return false;
}

bool policy_hides_entry(const struct policy *policy, const struct split *split, const char *name)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", split->path, name);
    for (size_t index = 0; index < policy->rule_count; index++) {
        if (hides_file(policy, index) && strcmp(policy->rules[index].path, path) == 0)
            return true;
    }
    return false;
}

/* Whether a path lies in something that the sandbox has made in a shared folder. */
static bool is_in_spare(const struct split *split, const char *path)
{
    size_t length = strlen(split->path);
    if (!split->is_shared || !path_is_within(path, split->path) || path[length] != '/')
        return false;
    char top[PATH_MAX];
    snprintf(top, sizeof top, "%.*s", (int)(length + 1 + strcspn(path + length + 1, "/")), path);
    struct stat status;
    return lstat(top, &status) == 0 && spares_include(&status);
}

bool policy_may_change(const struct policy *policy, int fd)
{
    char path[PATH_MAX] = "";
    struct stat status;
    if (fstat(fd, &status) != 0 || readlink(fd_path(fd).text, path, sizeof path - 1) <= 0)
        return false;
    if (path[0] != '/' || status.st_nlink == 0)
        return true;
    for (size_t index = 0; index < policy->split_count; index++) {
        const struct split *split = &policy->splits[index];
        if (is_in_spare(split, path))
            return true;
        if (!split->is_shared && path_is_within(path, split->path) &&
            strcmp(path, split->path) != 0 &&
            policy_hides_entry(policy, split, path + strlen(split->path) + 1))
            return false;
    }
    for (size_t index = 0; index < policy->rule_count; index++) {
        const struct rule *rule = &policy->rules[index];
        if (rule->intent == INTENT_WRITE && path_is_within(path, rule->path))
            return true;
    }
    return false;
}

bool policy_may_connect(const struct policy *policy, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    for (size_t index = 0; index < policy->rule_count; index++) {
        const struct stat *target = &policy->targets[index];
        if (S_ISSOCK(target->st_mode) && is_same_file(target, &status))
            return policy->rules[index].intent != INTENT_HIDE;
    }
    return status.st_nlink > 0 && policy_may_change(policy, fd);
}

bool policy_feigns_absence(const struct policy *policy, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    for (size_t index = 0; index < policy->absent_count; index++) {
        const struct stat *absent = &policy->absent[index];
        if (absent->st_dev == status.st_dev && absent->st_ino == status.st_ino)
            return true;
    }
    return false;
}

bool policy_grants_port(const struct policy *policy, int port)
{
    for (size_t index = 0; index < policy->port_count; index++) {
        if (policy->ports[index] == port)
            return true;
    }
    return false;
}

#endif
