/* Which hosts a sandbox may reach. */
#ifndef NET_RULES_H
#define NET_RULES_H

#include "base/error.h"
#include "net/address.h"

enum reach {
    REACH_LISTED,
    REACH_PUBLIC, /* the listed hosts and every public one */
    REACH_ANY,
    REACH_ASKED, /* the listed hosts; a connection to another waits for the supervisor */
};

struct host_rule {
    struct endpoint endpoint; /* port 0 means 80 and 443 */
    bool wildcard;
    bool may_be_private; /* has no effect on a wildcard */
};

struct rules {
    enum reach reach;
    struct host_rule *allow;
    size_t count;
};

enum access {
    ACCESS_NONE,
    ACCESS_PUBLIC, /* only at addresses that are not private */
    ACCESS_ANY,
};

bool host_rule_parse(struct span text, struct host_rule *rule, struct error *error);

enum access rules_judge(const struct rules *rules, const struct endpoint *target);

#endif
