(() => {
  const faults = [], box = (e) => e.getBoundingClientRect(), all = (selector, root = document) => [...root.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  for (const e of all("html, header, main, .moment, .name, .hunk")) {
    if (e.scrollWidth > e.clientWidth + 1) faults.push(`too wide: ${e.nodeName} ${e.className} ${e.scrollWidth}`);
  }
  for (const e of all("body *").filter((e) => [...e.childNodes].some((node) => node instanceof Text && node.data.trim()))) {
    // Text in a picture is scaled with it.
    const size = parseFloat(getComputedStyle(e).fontSize) * (e.getScreenCTM?.().a ?? 1);
    if (size < 10) faults.push(`too small: ${e.textContent}`);
    if (box(e).right > innerWidth + 1) faults.push(`beyond the edge: ${e.textContent}`);
  }
  const apart = (elements) => elements.sort((a, b) => box(a).left - box(b).left).forEach((e, i) => {
    if (i && box(e).left < box(elements[i - 1]).right - 0.5) faults.push(`overlaps: ${e.title || e.textContent}`);
  });
  all(".track").forEach((track) => apart(all(".bar, .beside", track)));
  all(".axis").forEach((axis) => [".why", ".tick", "span"].forEach((labels) => apart(all(labels, axis))));
  return faults;
})();
