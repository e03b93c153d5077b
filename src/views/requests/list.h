/* --list: the probes, marks and functions that programs offer, written as --span takes them. */
#pragma once

#include "session/session.h"

MUST_USE struct error *requests_list(struct session *session);
