// A button that changes something answers only to a click that was aimed at it.
// One that has just appeared or moved is held for as long as a person needs to see that.

const HOLD_MS = 500;
const DECIDING = "form[method=post] button:not([type=reset], .mistake *), #toast button";
const timers = new WeakMap();
let settled = new Set();
let wasHeld = false;

export const decides = (element) => element.matches(DECIDING);
export const isHeld = (button) => button.ariaDisabled === "true";

export function hold(button) {
  button.ariaDisabled = "true";
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => (button.ariaDisabled = null), HOLD_MS));
}

export const pageButtons = () => [...document.querySelectorAll("main form[method=post] button")].filter(decides);

// What a button would do, to which item, and where on the screen it is.
function signature(button) {
  const { x, y } = button.getBoundingClientRect();
  const item = button.closest("[data-item]")?.id;
  return JSON.stringify([button.form.getAttribute("action"), button.value, item, Math.round(x / 4), Math.round(y / 4)]);
}

document.addEventListener("swapping", () => {
  settled = new Set(pageButtons().filter((button) => !isHeld(button)).map(signature));
});

// In a microtask, so that other listeners have scrolled the page first.
document.addEventListener("swapped", () =>
  queueMicrotask(() => pageButtons().filter((button) => !settled.has(signature(button))).forEach(hold)),
);

document.addEventListener("pointerdown", ({ target }) => (wasHeld = Boolean(target.closest("[aria-disabled=true]"))), true);

document.addEventListener(
  "click",
  (event) => {
    // `detail` counts the clicks in a row, and is 0 for one that came from the keyboard.
    const isUnaimed = event.detail > 1 || (event.detail === 1 && wasHeld);
    if (!isUnaimed || !event.target.closest(DECIDING)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);
