/* The files under assets/, which the build embeds. */
#ifndef HEAPPROF_PAGE_ASSETS_H
#define HEAPPROF_PAGE_ASSETS_H

extern const char ASSET_FLAME_SVG[], ASSET_FLAME_HTML[], ASSET_FLAME_CSS[], ASSET_FLAME_FILE_JS[];
extern const char ASSET_PAGE_HTML[], ASSET_PAGE_CSS[], ASSET_LIVE_HTML[], ASSET_SPAN_HTML[];
extern const char ASSET_INDEX_HTML[];
/* Each of these is several files. A page needs both, in this order. */
extern const char ASSET_FLAME_SCRIPTS[], ASSET_PAGE_SCRIPTS[];

#endif
