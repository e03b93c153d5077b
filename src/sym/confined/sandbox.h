#pragma once

#include "base/error.h"

/* Confines this process, and then leaves it only memory and the descriptors that it is given. */
MUST_USE struct error *sandbox_enter(void);
