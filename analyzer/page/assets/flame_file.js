"use strict";
// Replaces the still picture of an SVG file with the graph that zooms.
/* global FlameGraph, one, unpack */

unpack(one(document, ".flame")).then((data) => {
  const sheet = one(document, ".sheet");
  one(document, ".still").remove();
  one(document, "foreignObject").removeAttribute("display");
  // A scroll bar that came and went would change the width, and with it the height.
  document.documentElement.style.overflowY = "scroll";
  const fit = () => document.documentElement.setAttribute("height", String(sheet.offsetHeight));
  new FlameGraph(one(document, ".flame"), data, "");
  fit();
  new ResizeObserver(fit).observe(sheet);
});
