// Clicking, dragging and the wheel on the lanes.
import { session } from "./api.js";
import { now } from "./status.js";
import { hour, minute, second } from "./words.js";

const minDrag = 6, wheelInterval = 200;
const roundTimes = [hour, 10 * minute, minute, 10 * second, second, 100, 10, 1];

export function listen(root, { track, selection, period }, { pick, select, move }) {
  const offset = (event) => Math.min(Math.max(0, event.clientX - track.getBoundingClientRect().left), track.clientWidth);
  const perPixel = () => (period().to - period().from) / track.clientWidth, time = (event) => period().from + offset(event) * perPixel();

  // A click means the roundest time within a pixel, and never the future. Past the end of a backup, the answer has a note.
  function clicked(event) {
    const unit = roundTimes.find((unit) => unit <= 2 * perPixel()) ?? 1;
    return Math.min(Math.round(time(event) / unit) * unit, session.live ? now() : Infinity);
  }

  root.addEventListener("pointerdown", (down) => {
    const { left, right } = track.getBoundingClientRect();
    if (down.button || !period() || down.clientX < left || down.clientX >= right || down.target.closest("a")) return;
    const ended = new AbortController();
    const end = () => {
      ended.abort();
      selection.hidden = true;
    };
    addEventListener("pointermove", (event) => {
      Object.assign(selection.style, { left: `${Math.min(offset(down), offset(event))}px`, width: `${Math.abs(offset(event) - offset(down))}px` });
      selection.hidden = false;
    }, ended);
    addEventListener("pointercancel", end, ended);
    addEventListener("pointerup", (event) => {
      end();
      if (Math.abs(event.clientX - down.clientX) > minDrag) select(...[time(down), time(event)].sort((a, b) => a - b));
      else pick(clicked(event));
    }, ended);
  });

  let zoomedAt = 0;
  root.addEventListener("wheel", (event) => {
    if (!event.ctrlKey || !period()) return;
    event.preventDefault();
    if (event.timeStamp - zoomedAt < wheelInterval) return;
    zoomedAt = event.timeStamp;
    move(0, event.deltaY > 0 ? 1.5 : 1 / 1.5, time(event));
  }, { passive: false });
}
