#include "views/timeline/assets.h"

#include <string.h>

#include "address.js.h"
#include "app_spans.js.h"
#include "colors.js.h"
#include "controls.js.h"
#include "cpu_view.js.h"
#include "decode.js.h"
#include "describe.js.h"
#include "details.js.h"
#include "dom.js.h"
#include "format.js.h"
#include "histogram.js.h"
#include "main.js.h"
#include "marks.js.h"
#include "navigate.js.h"
#include "paint.js.h"
#include "panel.js.h"
#include "pointer.js.h"
#include "rows.js.h"
#include "ruler.js.h"
#include "samples.js.h"
#include "states.js.h"
#include "store.js.h"
#include "summary.js.h"
#include "surface.js.h"
#include "table.js.h"
#include "theme.css.h"
#include "theme.js.h"
#include "thread_view.js.h"
#include "timeline.css.h"
#include "timeline.html.h"
#include "track.js.h"
#include "unpack.js.h"
#include "waits.js.h"

/* main.js comes last, and a module after those whose constants it reads while it loads. */
static const char *const modules[] = {
	embedded_states_js,  embedded_format_js,      embedded_dom_js,	    embedded_track_js,
	embedded_unpack_js,  embedded_decode_js,      embedded_waits_js,    embedded_rows_js,
	embedded_store_js,   embedded_address_js,     embedded_surface_js,  embedded_paint_js,
	embedded_marks_js,   embedded_describe_js,    embedded_navigate_js, embedded_pointer_js,
	embedded_panel_js,   embedded_thread_view_js, embedded_cpu_view_js, embedded_ruler_js,
	embedded_details_js, embedded_table_js,	      embedded_summary_js,  embedded_controls_js,
	embedded_colors_js,  embedded_histogram_js,   embedded_theme_js,    embedded_app_spans_js,
	embedded_samples_js, embedded_main_js,
};

/* Where timeline.html takes them, in this order. */
static const char style_mark[] = "/*style*/", script_mark[] = "/*script*/",
		  data_mark[] = "/*data*/";

/* The modules become one, so their imports go, and their top-level names must all differ. */
static void append_module(strbuf *page, const char *source)
{
	while (*source) {
		bool import = starts_with(source, "import ");
		size_t length = strcspn(source, import ? ";" : "\n");

		length += source[length] != '\0';
		if (!import)
			strbuf_printf(page, "%.*s", (int)length, source);
		source += length;
	}
}

/* Appends `markup` up to `mark`, and returns what follows that. */
static const char *append_until(strbuf *page, const char *markup, const char *mark)
{
	const char *at = strstr(markup, mark);

	strbuf_printf(page, "%.*s", (int)(at - markup), markup);
	return at + strlen(mark);
}

strbuf assets_page_head(void)
{
	strbuf page = { 0 };
	const char *rest = append_until(&page, embedded_timeline_html, style_mark);

	strbuf_printf(&page, "%s%s", embedded_theme_css, embedded_timeline_css);
	rest = append_until(&page, rest, script_mark);
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		append_module(&page, modules[i]);
	append_until(&page, rest, data_mark);
	return page;
}

const char *assets_page_tail(void)
{
	return strstr(embedded_timeline_html, data_mark) + strlen(data_mark);
}
