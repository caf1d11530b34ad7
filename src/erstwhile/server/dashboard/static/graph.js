// Pan, zoom and selection in the picture of the graph. They outlast a swap of the page.

import { swap } from "./swap.js";

const LEGIBLE = 0.75;
const ARROWS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
const pointers = new Map();
let svg, key, frame, camera, picked;
let isMoved = false;
let travelled = 0;

const scale = () => Math.min(svg.clientWidth / camera.width, svg.clientHeight / camera.height);

function look(at) {
  camera = at;
  svg.setAttribute("viewBox", `${at.x} ${at.y} ${at.width} ${at.height}`);
}

function pan(across, down) {
  isMoved = true;
  look({ ...camera, x: camera.x - across / scale(), y: camera.y - down / scale() });
}

function zoom(by, clientX, clientY) {
  isMoved = true;
  by = Math.min(Math.max(scale() * by, Math.min(0.2, scale())), 4) / scale();
  const { x, y } =
    clientX === undefined
      ? { x: camera.x + camera.width / 2, y: camera.y + camera.height / 2 }
      : new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
  look({ x: x - (x - camera.x) / by, y: y - (y - camera.y) / by, width: camera.width / by, height: camera.height / by });
}

function reveal(element) {
  const [box, stage] = [element.getBoundingClientRect(), svg.getBoundingClientRect()];
  const shift = (start, end) => Math.max(stage[start] + 8 - box[start], 0) + Math.min(stage[end] - 8 - box[end], 0);
  const by = [shift("left", "right"), shift("top", "bottom")];
  if (by.some(Boolean)) pan(...by);
}

// On a phone the whole picture would be too small to read, so it starts on the part that matters most.
function start() {
  look(frame);
  const first = svg.querySelector(".centre") ?? svg.querySelector(".lit") ?? svg.querySelector(".region, .node");
  if (first && svg.clientWidth < 600 && scale() < LEGIBLE) {
    const box = first.getBBox();
    // A community is shown in its whole width, since its title stands at its edge.
    const width = Math.max(svg.clientWidth / LEGIBLE, box.width + 24);
    const height = (width * svg.clientHeight) / svg.clientWidth;
    const y = first.matches(".region") ? box.y - 12 : box.y + (box.height - height) / 2;
    look({ x: box.x + (box.width - width) / 2, y, width, height });
  }
  isMoved = false;
}

function trace(id) {
  for (const element of svg.querySelectorAll(".near")) element.classList.remove("near");
  for (const edge of svg.querySelectorAll(".edge")) {
    const ids = [edge.dataset.for, ...edge.dataset.ends.split(" ")];
    if (!ids.includes(id)) continue;
    for (const element of [edge, ...ids.map((one) => document.getElementById(one))]) element.classList.add("near");
  }
}

function pick(id) {
  picked = id;
  svg.querySelector(".picked")?.classList.remove("picked");
  for (const panel of document.querySelectorAll(".graph-panel")) panel.hidden = panel.id !== `about-${id}`;
  trace(id);
  const element = id && document.getElementById(id);
  if (!element) return;
  element.classList.add("picked");
  const isCovered = element.getBoundingClientRect().right > svg.getBoundingClientRect().right - 300;
  document.getElementById(`about-${id}`).classList.toggle("leftwards", isCovered);
}

function unpick() {
  const element = picked && document.getElementById(picked);
  if (document.activeElement.closest(".graph-panel")) element?.focus({ preventScroll: true });
  pick(undefined);
}

function idAt(target) {
  const element = target.closest?.(".graph-canvas :is([data-pick], [data-for])");
  return element ? (element.dataset.for ?? element.id) : undefined;
}

async function expand(link) {
  if (!link) return;
  const count = () => svg.querySelectorAll(".edge").length;
  const before = count();
  await swap(link.href, { history: "push" });
  if (count() === before) document.getElementById(link.id)?.replaceChildren("Nothing more");
}

function adopt() {
  svg = document.getElementById("graph-canvas");
  if (!svg) return;
  const tooWide = [...svg.querySelectorAll("[data-room]")].filter((text) => text.getComputedTextLength() > text.dataset.room);
  for (const text of tooWide) {
    text.setAttribute("textLength", text.dataset.room);
    text.setAttribute("lengthAdjust", "spacingAndGlyphs");
  }
  const { x, y, width, height } = svg.viewBox.baseVal;
  const fresh = svg.closest("[data-graph]").dataset.graph;
  const hasGrown = frame && (width > frame.width || height > frame.height);
  frame = { x, y, width, height };
  if (fresh === key && (isMoved || !hasGrown)) look(camera);
  else start();
  key = fresh;
  pick(picked);
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (!svg || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const button = target.closest("[data-zoom]");
  if (button && Number(button.dataset.zoom)) zoom(Number(button.dataset.zoom));
  else if (button) (look(frame), (isMoved = false));
  else if (target.closest("[data-unpick]")) unpick();
  else if (target.closest("[data-expand]")) (event.preventDefault(), expand(target.closest("a")));
  else if (svg.contains(target) && event.detail && travelled > 4) event.preventDefault();
  else if (svg.contains(target) && !target.closest(".region a")) {
    event.preventDefault();
    pick(idAt(target));
    // On a phone the panel lies over the foot of the screen.
    if (picked && matchMedia("(max-width: 760px)").matches) svg.scrollIntoView();
    // A click with no count came from the keyboard, which goes on to the panel's links.
    if (!event.detail) document.querySelector(".graph-panel:not([hidden]) a")?.focus();
    if (event.detail === 2) expand(document.getElementById(`expand-${picked}`));
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && svg) unpick();
  if (!event.target.closest?.(".graph") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in ARROWS) pan(...ARROWS[event.key]);
  else if (event.key === "=") zoom(1.25);
  else if (event.key === "e") expand(document.getElementById(`expand-${idAt(event.target) ?? picked}`));
  else return;
  event.preventDefault();
});

document.addEventListener("focusin", ({ target }) => {
  if (idAt(target) && target.matches(":focus-visible")) reveal(target);
});

document.addEventListener("pointerover", ({ target }) => svg && !pointers.size && trace(idAt(target) ?? picked));

document.addEventListener("pointerdown", (event) => {
  if (!svg?.contains(event.target) || event.button) return;
  pointers.set(event.pointerId, event);
  travelled = 0;
});

document.addEventListener("pointermove", (event) => {
  const last = pointers.get(event.pointerId);
  if (!last || !svg) return;
  pointers.set(event.pointerId, event);
  const [across, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
  travelled += Math.hypot(across, down);
  if (travelled <= 4) return;
  svg.classList.add("dragged");
  pan(across / pointers.size, down / pointers.size);
  const other = [...pointers.values()].find((pointer) => pointer !== event);
  const apart = (from) => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY) || 1;
  if (other) zoom(apart(event) / apart(last), (event.clientX + other.clientX) / 2, (event.clientY + other.clientY) / 2);
});

for (const ending of ["pointerup", "pointercancel"]) {
  document.addEventListener(ending, (event) => {
    pointers.delete(event.pointerId);
    svg?.classList.remove("dragged");
  });
}

document.addEventListener("dragstart", (event) => svg?.contains(event.target) && event.preventDefault());

// Where the picture is one part of a long page, the wheel scrolls that page until the picture has the focus.
document.addEventListener(
  "wheel",
  (event) => {
    if (!svg?.contains(event.target)) return;
    if (!(event.ctrlKey || document.querySelector(".graph-bar") || svg.contains(document.activeElement))) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1);
    zoom(Math.exp(-Math.min(Math.max(pixels, -150), 150) / 500), event.clientX, event.clientY);
  },
  { passive: false },
);

document.addEventListener("swapped", adopt);
adopt();
