// A page opens at the passage that was asked for, and one button unfolds all the steps.

document.addEventListener("click", ({ target }) => {
  if (!target.closest("#unfold")) return;
  const folds = [...document.querySelectorAll("details.steps")];
  const open = folds.some((fold) => !fold.open);
  for (const fold of folds) fold.open = open;
});

function showOpened() {
  const message = document.querySelector(".message[aria-current]");
  if (!message) return;
  message.focus({ preventScroll: true });
  const words = message.querySelector("[data-here] mark") ?? message.querySelector("[data-here]") ?? message;
  words.scrollIntoView({ block: words.offsetHeight > innerHeight / 2 ? "start" : "center" });
}

// Someone who comes back, or reloads, keeps their place.
if (performance.getEntriesByType("navigation")[0]?.type === "navigate" || !scrollY) showOpened();
