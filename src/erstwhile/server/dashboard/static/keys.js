// Keys. Whatever has `data-key` is pressed by that key: within the focused `data-item` first, then outside any.

import { isActing, tell } from "./acting.js";
import { decides, isHeld } from "./buttons.js";

const FIELD = "textarea, select, input:not([type=checkbox], [type=radio], [type=range])";
const PAUSED = "You seem to be typing, and no field has the focus. Press Esc or click to use the keys again.";

export const isTyping = () => document.activeElement?.matches(FIELD);

let isGoing = false;
// Whether keys are meant as text. Only the person ends that, so a field that vanishes turns no letter into a decision.
let isWriting = false;

function step(by) {
  const items = [...document.querySelectorAll("[data-item]")];
  const place = items.indexOf(document.activeElement.closest("[data-item]"));
  const next = items[Math.min(Math.max(place + by, 0), items.length - 1)];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

function bound(key) {
  const selector = `[data-key="${CSS.escape(key)}"]:not([hidden], [disabled])`;
  const own = document.activeElement.closest("[data-item]")?.querySelector(selector);
  return own ?? [...document.querySelectorAll(selector)].find((element) => !element.closest("[data-item]"));
}

const canDecide = () => isActing || [...document.querySelectorAll("[data-key]:not([hidden])")].some(decides);

function press(target, event) {
  if (target.matches(FIELD)) return target.focus();
  if (event.repeat) return;
  if (decides(target) && document.querySelector("[data-editing][open]")) return;
  // Undo concerns the person's own last action, wherever its button is.
  if (decides(target) && (isActing || (isHeld(target) && !target.closest("#toast")))) return;
  target.click();
  // At once, since the next letter may come before the form has said that it opened.
  target.closest("[data-editing][open]")?.querySelector(FIELD).focus();
}

// Says whether the key is one of the page's.
function command(event) {
  const target = bound(event.key);
  if (target) press(target, event);
  else if (event.key === "/") {
    isWriting = true; // the query may begin before the search page has come
    document.getElementById("to-search").click();
  } else if (event.key === "j" || event.key === "k") step(event.key === "j" ? 1 : -1);
  else if (event.key === "Enter" && event.target.matches("[data-item]")) event.target.querySelector("a[href]")?.click();
  else return false;
  return true;
}

function closeMenus() {
  for (const menu of document.querySelectorAll("details[data-menu][open]")) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
}

document.addEventListener("click", ({ target }) => {
  const spaces = document.querySelector(".spaces");
  if (!spaces.contains(target)) spaces.open = false;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenus();
  if (event.key === "Escape" && isTyping()) (document.activeElement.closest("[data-item]") ?? document.getElementById("main")).focus();
  if (event.key === "Escape" || event.key === "Tab") isWriting = false;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (event.key === "Enter" && event.repeat && !event.target.matches("textarea")) return event.preventDefault();
  const isCharacter = [...event.key].length === 1;
  if (isTyping()) isWriting ||= isCharacter;
  if (isTyping() || document.querySelector("dialog[open]")) return;
  if (isWriting && canDecide() && (isCharacter || event.key === "Enter")) {
    tell(PAUSED, { failed: true });
    return event.preventDefault();
  }
  const wasGoing = isGoing;
  isGoing = !wasGoing && event.key === "g";
  const section = wasGoing && document.querySelector(`[data-go="${CSS.escape(event.key)}"]`);
  if (section) section.click();
  else if (!wasGoing && command(event)) event.preventDefault();
  // A character that means nothing here is part of a word.
  else if (isCharacter && !isGoing && event.key !== " " && !event.repeat) isWriting = canDecide();
});

document.addEventListener("focusin", () => (isWriting ||= isTyping()));
for (const name of ["pointerdown", "submit"]) document.addEventListener(name, () => (isWriting = false));

document.querySelector("[data-help]").addEventListener("click", () => document.getElementById("help").showModal());
