// SPDX-License-Identifier: GPL-2.0
/*
 * Draw a flame graph as an SVG that needs nothing else, and that is complete
 * where scripts do not run. Each box is a nested <svg>, which clips its text.
 */
#include "flamegraph.h"

#include <inttypes.h>
#include <linux/kernel.h>

#include "hashmap.h"
#include "printable.h"

#define WIDTH		1200
#define HEAD_HEIGHT	72
#define ROW_HEIGHT	17
/* A box of fewer percent has no room for a label. */
#define LABEL_PERCENT	1.5

static const struct {
	const char *name;
	int hue, saturation, lightness;
} kinds[FLAME_KIND_MAX] = {
	[FLAME_GROUP]		= { "VM or thread",	0,	0,	82 },
	[FLAME_GUEST_KERNEL]	= { "guest kernel",	28,	95,	62 },
	[FLAME_GUEST_USER]	= { "guest user",	95,	60,	72 },
	[FLAME_HOST_KERNEL]	= { "host kernel",	215,	75,	68 },
	[FLAME_HOST_USER]	= { "host user",	190,	65,	80 },
};

static const char style[] =
	"text, input { font: 12px sans-serif }\n"
	"#title { font-size: 16px; font-weight: bold }\n"
	"#boxes svg, #reset { cursor: pointer }\n"
	"#boxes rect { stroke: white }\n"
	"#boxes svg:hover rect { stroke: black }\n"
	"#reset { fill: #04c; text-decoration: underline }\n"
	".narrow text, .hidden { display: none }\n"
	".below { opacity: 0.55 }\n"
	".match rect { fill: #f5e }\n";

static const char script[] =
	"const $ = id => document.getElementById(id);\n"
	"const boxes = Array.from($('boxes').children, el => ({\n"
	"  el, y: el.y.baseVal.value, start: +el.dataset.start, weight: +el.dataset.weight,\n"
	"  name: el.lastElementChild.textContent,\n"
	"}));\n"
	"const all = boxes[0];\n"
	"let zoomed = all;\n"
	"\n"
	"function zoom(to) {\n"
	"  zoomed = to;\n"
	"  for (const b of boxes) {\n"
	"    const left = Math.max(b.start - to.start, 0);\n"
	"    const right = Math.min(b.start + b.weight - to.start, to.weight);\n"
	"    const share = (right - left) / to.weight;\n"
	"    b.el.classList.toggle('hidden', share <= 0);\n"
	"    if (share <= 0)\n"
	"      continue;\n"
	"    b.el.setAttribute('x', 100 * left / to.weight + '%');\n"
	"    b.el.setAttribute('width', 100 * share + '%');\n"
	"    b.el.classList.toggle('narrow', share * innerWidth < 18);\n"
	"    b.el.classList.toggle('below', b.y > to.y);\n"
	"  }\n"
	"  $('reset').classList.toggle('hidden', to === all);\n"
	"}\n"
	"\n"
	"function search() {\n"
	"  const text = $('search').value;\n"
	"  let pattern = null, sum = 0, end = 0;\n"
	"  try { pattern = new RegExp(text, 'i'); } catch {}\n"
	"  // A name such as [unknown] is meant as it stands.\n"
	"  if (/^\\[.*\\]$/.test(text))\n"
	"    pattern = null;\n"
	"  for (const b of boxes) {\n"
	"    const match = text !== '' && b !== all &&\n"
	"                  (b.name.includes(text) || !!pattern?.test(b.name));\n"
	"    b.el.classList.toggle('match', match);\n"
	"    // Callers come first, so a match above a match is not counted again.\n"
	"    if (match && b.start >= end) {\n"
	"      sum += b.weight;\n"
	"      end = b.start + b.weight;\n"
	"    }\n"
	"  }\n"
	"  $('matched').textContent = text && `${(100 * sum / all.weight).toFixed(2)}% match`;\n"
	"}\n"
	"\n"
	"for (const b of boxes) {\n"
	"  b.el.onclick = () => zoom(b);\n"
	"  b.el.onmouseenter = () => $('detail').textContent = b.el.firstChild.textContent;\n"
	"}\n"
	"$('reset').onclick = () => zoom(all);\n"
	"$('search').oninput = search;\n"
	"onresize = () => zoom(zoomed);\n"
	"onkeydown = e => {\n"
	"  if (e.key === 'Escape') {\n"
	"    $('search').value = '';\n"
	"    search();\n"
	"    zoom(all);\n"
	"  } else if (e.key === '/' && e.target !== $('search')) {\n"
	"    e.preventDefault();\n"
	"    $('search').focus();\n"
	"  }\n"
	"};\n"
	"$('graph').setAttribute('width', '100%');\n"
	"$('graph').removeAttribute('viewBox');\n"
	"$('controls').classList.remove('hidden');\n"
	"zoom(all);\n";

struct canvas {
	FILE *fp;
	u64 total;
	unsigned int rows;
	bool has_kind[FLAME_KIND_MAX];
};

static void put_text(const char *text, FILE *fp)
{
	while (*text) {
		size_t len = printable_char_len(text);

		if (*text == '<' || *text == '>' || *text == '&')
			fprintf(fp, "&#%d;", *text);
		else
			fwrite(len ? text : "?", 1, len ?: 1, fp);
		text += len ?: 1;
	}
}

static void put_fill(enum flame_kind kind, int shade, FILE *fp)
{
	fprintf(fp, " fill=\"hsl(%d,%d%%,%d%%)\"", kinds[kind].hue, kinds[kind].saturation,
		kinds[kind].lightness + shade);
}

static void measure_box(const struct flame_box *box, void *data)
{
	struct canvas *canvas = data;

	canvas->rows = max(canvas->rows, box->depth + 1);
	canvas->has_kind[box->frame->kind] = true;
}

static void draw_box(const struct flame_box *box, void *data)
{
	const struct flame_frame *frame = box->frame;
	struct canvas *canvas = data;
	double percent = 100.0 * box->weight / canvas->total;
	FILE *fp = canvas->fp;

	fprintf(fp, "<svg x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\"%s",
		100.0 * box->start / canvas->total,
		HEAD_HEIGHT + (canvas->rows - 1 - box->depth) * ROW_HEIGHT, percent, ROW_HEIGHT,
		percent < LABEL_PERCENT ? " class=\"narrow\"" : "");
	fprintf(fp, " data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64 "\"><title>",
		box->start, box->weight);
	put_text(frame->name, fp);
	fputs(" (", fp);
	if (frame->kind != FLAME_GROUP)
		fprintf(fp, "%s, ", kinds[frame->kind].name);
	fprintf(fp, "%" PRIu64 " sample%s, %.2f%%)</title><rect width=\"100%%\" height=\"100%%\"",
		box->samples, box->samples == 1 ? "" : "s", percent);

	/* Neighbours differ, and a function looks the same everywhere. */
	put_fill(frame->kind, (int)(str_hash(frame->name) % 13) - 6, fp);
	fputs("/><text x=\"3\" y=\"13\">", fp);
	put_text(frame->name, fp);
	fputs("</text></svg>\n", fp);
}

static void draw_head(const struct canvas *canvas, const char *title)
{
	FILE *fp = canvas->fp;
	int x = 8;

	fputs("<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
	      "<text id=\"title\" x=\"8\" y=\"20\">", fp);
	put_text(title, fp);
	fputs("</text>\n", fp);

	for (int kind = 0; kind < FLAME_KIND_MAX; kind++) {
		if (!canvas->has_kind[kind])
			continue;

		fprintf(fp, "<rect x=\"%d\" y=\"31\" width=\"12\" height=\"12\"", x);
		put_fill(kind, 0, fp);
		fprintf(fp, "/><text x=\"%d\" y=\"41\">%s</text>\n", x + 16, kinds[kind].name);
		x += 110;
	}

	fputs("<text id=\"detail\" x=\"8\" y=\"62\"/>\n"
	      "<svg id=\"controls\" class=\"hidden\" x=\"100%\" overflow=\"visible\">\n"
	      "<text id=\"reset\" x=\"-300\" y=\"21\">Reset zoom</text>\n"
	      "<text id=\"matched\" x=\"-208\" y=\"44\"/>\n"
	      "<foreignObject x=\"-210\" y=\"4\" width=\"204\" height=\"26\">", fp);
	fputs("<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" ", fp);
	fputs("placeholder=\"Search (/)\" style=\"width: 200px\"/></foreignObject>\n"
	      "</svg>\n", fp);
}

/* @fg must have some weight. Boxes of less than @min_percent are left out. */
void flamegraph__fprintf_svg(struct flamegraph *fg, const char *title, double min_percent,
			     FILE *fp)
{
	struct canvas canvas = { .fp = fp, .total = flamegraph__weight(fg) };
	u64 min_weight = canvas.total * min_percent / 100;
	unsigned int height;

	flamegraph__walk(fg, min_weight, measure_box, &canvas);
	height = HEAD_HEIGHT + canvas.rows * ROW_HEIGHT;

	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
	      "<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"graph\" ", fp);
	fprintf(fp, "width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\">\n<style>\n%s</style>\n",
		WIDTH, height, WIDTH, height, style);
	draw_head(&canvas, title);

	fputs("<g id=\"boxes\">\n", fp);
	flamegraph__walk(fg, min_weight, draw_box, &canvas);
	fprintf(fp, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
}
