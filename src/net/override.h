/* Finds what would have a server act on another method, path or host than the request's own. */
#ifndef NET_OVERRIDE_H
#define NET_OVERRIDE_H

#include "net/refusal.h"
#include "net/request.h"

bool override_screen_head(const struct request *request, struct refusal *refusal);

/* Whether a server may take parameters from the body, which must then be screened too. */
bool override_may_be_in_body(const struct request *request);
bool override_screen_body(const struct request *request, struct span body, struct refusal *refusal);

#endif
