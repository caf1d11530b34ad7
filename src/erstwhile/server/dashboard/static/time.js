// The two sliders. One page is fetched at a time, and always for where a slider is by then.

import { tell } from "./acting.js";
import { swap } from "./swap.js";

const PAUSE_MS = 80;
const GESTURE_MS = 800;
const bar = document.getElementById("time-bar");
const wanted = new Map();
let isSending = false;
let isDragging = false;
let lastSent = -Infinity;

const sliders = [...bar.querySelectorAll("[data-time]")].map((part) => {
  const [, field, range, reset] = part.children;
  return { name: part.dataset.time, part, field, range, reset, stops: [] };
});

function label({ part, field, range }, words) {
  field.value = field.defaultValue = words;
  range.setAttribute("aria-valuetext", words || "Now");
  part.classList.toggle("moved", Boolean(words));
}

// The stops are never exchanged under a hand that is still moving.
function settle() {
  bar.toggleAttribute("data-still", isSending || isDragging);
  if (isSending || isDragging) return;
  for (const slider of sliders) {
    const { name, field, range } = slider;
    const state = document.getElementById(`${name}-state`);
    const given = (new URLSearchParams(location.search).get(name) ?? "").trim();
    slider.stops = JSON.parse(state.dataset.stops);
    range.max = slider.stops.length - 1;
    range.value = state.dataset.place;
    // A page that refuses a date brings no new state.
    const isRead = state.value === given;
    field.setAttribute("aria-invalid", !isRead && Boolean(given));
    const isEdited = field === document.activeElement && field.value !== field.defaultValue;
    if (!isEdited) label(slider, isRead ? state.dataset.words : given);
  }
  // Without a date of its own, "true on" follows "known on".
  sliders[0].field.placeholder = sliders[1].field.value ? "That time" : "Now";
}

async function send() {
  const address = new URL(location);
  for (const [name, value] of wanted) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  wanted.clear();
  if (address.href === location.href) return;
  address.searchParams.delete("offset");
  // One gesture is one step of the browser's history.
  await swap(address.href, { history: performance.now() - lastSent > GESTURE_MS ? "push" : "replace" });
  lastSent = isDragging ? Infinity : performance.now();
}

async function move(slider, value, words, { isGesture = false } = {}) {
  label(slider, words);
  wanted.set(slider.name, value);
  if (!isGesture) lastSent = -Infinity;
  if (isSending) return;
  isSending = true;
  settle();
  try {
    while (wanted.size) {
      await send();
      if (wanted.size) await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    }
  } catch {
    tell("The dashboard doesn't answer. Check that it is running.", { failed: true });
  } finally {
    isSending = false;
    settle();
  }
}

function release() {
  if (!isDragging) return;
  isDragging = false;
  lastSent = Math.min(lastSent, performance.now());
  settle();
}

for (const slider of sliders) {
  const { field, range, reset } = slider;
  range.addEventListener("pointerdown", () => (isDragging = true));
  range.addEventListener("input", () => move(slider, ...slider.stops[range.value], { isGesture: true }));
  reset.addEventListener("click", () => move(slider, "", ""));
  field.addEventListener("change", () => {
    const typed = field.value.trim().replace(/^(now|today)$/i, "");
    move(slider, typed, typed);
  });
}
addEventListener("pointerup", release);
addEventListener("pointercancel", release);
addEventListener("pageshow", settle);
document.addEventListener("swapped", settle);
settle();
