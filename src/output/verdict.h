/* The conclusions of an explanation, in plain sentences. */
#pragma once

#include "output/phrases.h"

/* What mainly limits the subject. Appends nothing if nothing stands out. */
void say_verdict(strbuf *text, const struct explanation *explanation,
		 const struct subject *subject);
void say_bottleneck(strbuf *text, const struct explanation *explanation,
		    const struct bottleneck *bottleneck);

/* The wakers of the subject's blocks for one reason, as breakdown_by_stem gives them. */
struct breakdown wakers_for(const struct subject *subject, u8 reason);
