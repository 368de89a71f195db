// The lanes are laid out by hand, so they need the width of a text before it is in the document.

const context = new OffscreenCanvas(1, 1).getContext("2d"), family = getComputedStyle(document.body).fontFamily, widths = new Map();

export function textWidth(text, font = "12px") {
  const key = `${font} ${text}`;
  if (!widths.has(key)) {
    if (widths.size > 20000) widths.clear();
    context.font = `${font} ${family}`;
    widths.set(key, Math.ceil(context.measureText(text).width));
  }
  return widths.get(key);
}

// wrap breaks a text into lines, after a hyphen, a dot or a space where it can. Nothing is left out, since names may differ anywhere.
export function wrap(text, font, width) {
  const lines = [""], fits = (line) => textWidth(line, font) <= width;
  for (const word of fits(text) ? [text] : text.split(/(?<=[-. ])/)) {
    for (const piece of fits(word) ? [word] : word) {
      if (lines.at(-1) && !fits(lines.at(-1) + piece)) lines.push("");
      lines[lines.length - 1] += piece;
    }
  }
  return lines;
}
