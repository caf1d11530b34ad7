// Shows what is wrong with a form under the field at fault, with a button for each thing that may have been meant.

import { keyed, keyOf } from "./keeping.js";

const FIELD = "input:not([type=hidden]), textarea, select";
let shown;

function fieldIn(form, name) {
  const own = [...(form?.elements ?? [])].find((field) => field.name === name && field.matches(FIELD));
  return own ?? document.querySelector(`[data-time="${CSS.escape(name)}"] input`);
}

const isOneLine = (element) => {
  const { display, flexWrap, flexDirection } = getComputedStyle(element);
  return display.endsWith("flex") && flexWrap === "nowrap" && flexDirection === "row";
};

// The last thing in the field's row, so that the note opens under the row and moves no field aside.
function endOfRow(field) {
  let last = field.closest("label, [data-time]") ?? field;
  while (isOneLine(last.parentElement) && last.parentElement !== field.form) last = last.parentElement;
  if (last.parentElement.matches(".row > form, .graph-bar > form")) last = last.parentElement;
  const { bottom } = last.getBoundingClientRect();
  while (last.nextElementSibling?.getBoundingClientRect().top < bottom) last = last.nextElementSibling;
  return last;
}

// A filter is applied at once. A form that changes something waits for its own button.
function accept(form, values) {
  const fields = Object.keys(values).map((name) => fieldIn(form, name)).filter(Boolean);
  for (const field of fields) field.value = values[field.name];
  fields[0]?.focus();
  fields[0]?.dispatchEvent(new Event("input", { bubbles: true }));
  clear();
  if (form.getAttribute("method") !== "post") form.requestSubmit();
}

function noteFor(form, { error, offers = [] }) {
  const note = Object.assign(document.createElement("p"), { id: "mistake", className: "mistake", role: "alert" });
  const words = Object.assign(document.createElement("span"), { className: "said" });
  error.split("`").forEach((part, place) => {
    words.append(place % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part);
  });
  note.append(words);
  for (const { label, values } of offers) {
    const button = Object.assign(document.createElement("button"), { type: "button", className: "said", textContent: label });
    button.addEventListener("click", () => accept(form, values));
    note.append(button);
  }
  return note;
}

export function clear() {
  shown?.note.remove();
  shown?.field?.removeAttribute("aria-invalid");
  shown?.field?.removeAttribute("aria-describedby");
  shown = undefined;
}

// Says whether it did: a form without fields, such as a lone button, has no place for it.
export function show(form, mistake, { takesFocus = true } = {}) {
  clear();
  const field = mistake.field && fieldIn(form, mistake.field);
  if (!field && !(form?.isConnected && form.querySelector(FIELD))) return false;
  const note = noteFor(form, mistake);
  shown = { note, field: field || undefined, mistake, form };
  if (!field) {
    form.append(note);
  } else {
    for (let fold = field.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    endOfRow(field).after(note);
    field.setAttribute("aria-invalid", "true");
    field.setAttribute("aria-describedby", note.id);
    note.style.setProperty("--at", `${field.getBoundingClientRect().left - note.getBoundingClientRect().left}px`);
    note.classList.add("pointing");
  }
  if (takesFocus) {
    shown.field?.focus();
    note.scrollIntoView({ block: "nearest" });
  }
  return true;
}

// A page that refuses its filters says so itself, and the words move to the field.
function showServed() {
  const served = document.querySelector("[data-mistake]");
  if (!served) return false;
  const mistake = JSON.parse(served.dataset.mistake);
  const form = [...document.querySelectorAll("main form:not([method])")].find((one) => fieldIn(one, mistake.field));
  served.hidden = show(form, mistake, { takesFocus: false });
  return true;
}

// A refresh keeps the mistake of a form that was not sent again.
let kept;
document.addEventListener("swapping", () => {
  kept = shown?.form?.getAttribute("method") === "post" && { key: keyOf(shown.form), mistake: shown.mistake };
  clear();
});
document.addEventListener("restored", () => {
  if (!showServed() && kept) show(keyed("form").get(kept.key), kept.mistake, { takesFocus: false });
});
document.addEventListener("submit", ({ target }) => target.getAttribute("method") === "post" && clear(), true);
document.addEventListener("reset", clear);
showServed();
