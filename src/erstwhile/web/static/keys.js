// Keys. Whatever has `data-key` is pressed by that key: within the focused `data-item` first, then outside any.

export const isTyping = () =>
  document.activeElement?.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=range])");

let isGoing = false;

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

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && isTyping()) (document.activeElement.closest("[data-item]") ?? document.getElementById("main")).focus();
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (isTyping() || document.querySelector("dialog[open]")) return;
  const wasGoing = isGoing;
  isGoing = !wasGoing && event.key === "g";
  if (wasGoing) return document.querySelector(`[data-go="${CSS.escape(event.key)}"]`)?.click();
  const target = bound(event.key);
  if (target?.matches("input, textarea")) target.focus();
  // A key that is held down must not decide a whole queue.
  else if (target) event.repeat || target.click();
  else if (event.key === "/") document.getElementById("to-search").click();
  else if (event.key === "j" || event.key === "k") step(event.key === "j" ? 1 : -1);
  else if (event.key === "Enter" && event.target.matches("[data-item]")) event.target.querySelector("a[href]")?.click();
  else return;
  event.preventDefault();
});

document.querySelector("[data-help]").addEventListener("click", () => document.getElementById("help").showModal());
