/* The methods and paths to which a route's token is confined. */
#ifndef NET_SCOPE_H
#define NET_SCOPE_H

#include "base/error.h"
#include "net/refusal.h"

struct scope {
    char *methods;  /* with commas between; NULL for all */
    char *pattern;  /* a whole path; "*" is any segment, and a last "**" any number of them */
    char *variable; /* that holds the token, for messages */
};

bool scope_check_pattern(struct span pattern, struct error *error);

/* `path` has no query. */
bool scope_covers(const struct scope *scope, struct span method, struct span path);

/* Refuses a request that `scope` does not cover, and names the rule that would. */
bool scope_refuse(const struct scope *scope, struct span method, struct span host, struct span path,
                  struct refusal *refusal);

#endif
