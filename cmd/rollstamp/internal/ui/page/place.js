// Where each view was scrolled to and which link had the focus, so that Back returns there. The browser does that only for the document itself.

const scrollers = ["main", ".lanes", ".moment"], places = new Map();

export function keepPlace(address) {
  const tops = scrollers.map((selector) => document.querySelector(selector)?.scrollTop ?? 0);
  places.set(address, { tops, link: document.activeElement.closest("main a")?.getAttribute("href") });
}

// restorePlace leaves a view as it is if only its parameters have changed.
export function restorePlace(address, sameView) {
  if (sameView) return;
  const { tops = [], link } = places.get(address) ?? {};
  scrollers.forEach((selector, i) => {
    const scroller = document.querySelector(selector);
    scroller?.scrollTo(0, tops[i] ?? 0);
    // The lanes draw their rows as they scroll, and the link has to be there now.
    scroller?.dispatchEvent(new Event("scroll"));
  });
  if (document.activeElement.matches("input, select")) return;
  const main = document.querySelector("main");
  ([...main.querySelectorAll("a")].find((a) => a.getAttribute("href") === link) ?? main).focus({ preventScroll: true });
}
