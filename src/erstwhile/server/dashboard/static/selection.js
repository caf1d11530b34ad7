// Selects several items of a queue, to be decided at once.

const main = document.getElementById("main");
const ticks = () => [...main.querySelectorAll("[name=chosen]")];
const ticked = () => ticks().filter((tick) => tick.checked);
// Nobody vouches for outside text without ticking it by itself.
const plain = () => ticks().filter((tick) => !tick.matches("[data-by-hand]"));
let last;
let kept = new Set();

export const chosen = () => ticked().map((tick) => tick.closest("[data-item]"));

function show() {
  const form = document.getElementById("chosen");
  if (!form) return;
  const count = ticked().length;
  const all = document.getElementById("tick-all");
  all.checked = count > 0 && plain().every((tick) => tick.checked);
  all.indeterminate = count > 0 && !all.checked;
  const left = all.checked ? ticks().length - count : 0;
  const words = left ? `${count} selected, without ${left} untrusted` : `${count} selected`;
  form.querySelector("[data-chosen]").textContent = count ? words : "";
  for (const button of form.querySelectorAll("button")) button.hidden = !count;
}

function tickRange(to) {
  const all = ticks();
  const ends = [all.findIndex((tick) => tick.id === last), all.indexOf(to)];
  if (ends[0] < 0) return;
  const range = all.slice(Math.min(...ends), Math.max(...ends) + 1);
  for (const tick of plain()) if (range.includes(tick)) tick.checked = to.checked;
  getSelection().removeAllRanges();
}

main.addEventListener("click", ({ target, shiftKey }) => {
  if (target.id === "tick-all") {
    for (const tick of target.checked ? plain() : ticks()) tick.checked = target.checked;
  } else if (target.name === "chosen") {
    if (shiftKey) tickRange(target);
    last = target.id;
  } else return;
  show();
});

// A tick stays only while its item would do what it showed, so nothing unseen is decided with the rest.
document.addEventListener("swapping", () => (kept = new Set(ticked().map((tick) => tick.value))));
document.addEventListener("swapped", () => {
  for (const tick of ticks()) tick.checked = kept.has(tick.value);
  show();
});
addEventListener("pageshow", show);
