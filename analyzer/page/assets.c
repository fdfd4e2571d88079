#include "page/assets.h"

#define PART(file) ".incbin \"analyzer/page/assets/" file "\"\n"
#define EMBED(name, parts)                                                                         \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n" parts ".byte 0\n.popsection")

EMBED(ASSET_FLAME_SVG, PART("flame.svg"));
EMBED(ASSET_FLAME_HTML, PART("flame.html"));
EMBED(ASSET_FLAME_CSS, PART("flame.css"));
EMBED(ASSET_FLAME_FILE_JS, PART("flame_file.js"));
EMBED(ASSET_PAGE_HTML, PART("page.html"));
EMBED(ASSET_PAGE_CSS, PART("page.css"));
EMBED(ASSET_LIVE_HTML, PART("live.html"));
EMBED(ASSET_SPAN_HTML, PART("span.html"));
EMBED(ASSET_INDEX_HTML, PART("index.html"));
EMBED(ASSET_FLAME_SCRIPTS, PART("data.js") PART("stacks.js") PART("flame_look.js")
                               PART("flame_layout.js") PART("flame.js"));
EMBED(ASSET_PAGE_SCRIPTS, PART("tables.js") PART("timeline.js") PART("live.js") PART("page.js"));
