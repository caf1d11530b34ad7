// Where the focus goes in a queue. Only the owner's own decision moves it to another item: a live refresh never does.

import { isActing } from "./acting.js";
import { chosen } from "./selection.js";

const main = document.getElementById("main");
const items = () => [...main.querySelectorAll("[data-item]")];
const focused = () => document.activeElement.closest("[data-item]");
const decided = new Set();
let deciding, wasMany, before, anchor;

function go(item) {
  item?.focus({ preventScroll: true });
  item?.scrollIntoView({ block: item.offsetHeight > innerHeight * 0.7 ? "start" : "nearest" });
}

function afterDecision() {
  const were = new Set(before.map((item) => item.dataset.subject));
  const undone = items().find(({ dataset }) => decided.has(dataset.subject) && !were.has(dataset.subject));
  const place = before.indexOf(deciding);
  if (place < 0) return go(undone ?? (wasMany ? items()[0] : null));
  // Only one that was on the page already. Its diff may follow from this decision, so it is known by its subject.
  const others = [...before.slice(place), ...before.slice(0, place).reverse()];
  const now = new Map(items().map((item) => [item.dataset.subject, item]));
  if (!focused()) go(others.map(({ dataset }) => now.get(dataset.subject)).find(Boolean));
}

// A half-written reason stays with the item that it was begun on.
function hold() {
  const isWritten = [...main.querySelectorAll("input:not([type=hidden], [type=checkbox]), select")].some((field) => field.value);
  main.toggleAttribute("data-still", isWritten);
}

function noteDecision({ target }) {
  if (isActing) return;
  deciding = target.closest("[data-item]");
  wasMany = Boolean(target.closest("[data-many]"));
  for (const item of wasMany ? chosen() : [deciding]) decided.add(item?.dataset.subject);
}

main.addEventListener("submit", noteDecision);
document.querySelector("#toast button").addEventListener("click", () => isActing || (deciding = wasMany = null), { capture: true });
main.addEventListener("input", hold);

document.addEventListener("swapping", () => {
  before = items();
  anchor = focused() && { id: focused().id, top: focused().getBoundingClientRect().top };
});

document.addEventListener("swapped", () => {
  const kept = anchor && document.getElementById(anchor.id);
  if (kept) scrollBy(0, kept.getBoundingClientRect().top - anchor.top);
  if (kept && !focused()) kept.focus({ preventScroll: true });
  if (isActing) afterDecision();
  hold();
});

items()[0]?.focus({ preventScroll: true });
