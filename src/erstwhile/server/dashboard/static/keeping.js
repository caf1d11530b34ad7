// What a person has done to a page, and a swap must not take: typed text, ticks, open folds and the focus.

const FIELD = "input:not([type=hidden], [type=file]), textarea, select";
const FOCUSABLE = `${FIELD}, a[href], button, summary, [tabindex]`;
// By key. One whose field is gone waits for it, since a slider may take a form away and bring it back.
const drafts = new Map();
// Folds that the person has opened or closed, by key.
const toggled = new Set();
const reopened = new WeakSet();

const isTick = (field) => field.matches("[type=checkbox], [type=radio]");
const hiddenValues = (form) => [...(form?.querySelectorAll("[type=hidden]") ?? [])].map((field) => field.value);

// What tells an element without an id from the others, wherever it has moved to.
function traits(element) {
  const form = element.matches("form") ? element : element.form;
  const own = ["name", "href", "formaction"].map((name) => element.getAttribute(name));
  const place = [element.parentElement.closest("[id]:not(form)")?.id, element.localName, form?.getAttribute("action")];
  // The focus must never pass to a button that would decide something else.
  if (element.matches("button")) return [...place, ...own, element.value, element.textContent, hiddenValues(form)];
  if (element.matches("summary")) return [...place, element.textContent];
  if (element.matches("details")) return [...place, element.querySelector("summary")?.textContent];
  return [...place, ...own, isTick(element) && element.value];
}

// The elements of the swapped parts, by keys that are the same after a swap.
export function keyed(selector) {
  const found = new Map();
  const counts = new Map();
  for (const element of document.querySelectorAll(`[data-swap] :is(${selector})`)) {
    const id = element.getAttribute("id");
    const name = JSON.stringify(id ? [id, isTick(element) && element.value] : traits(element));
    counts.set(name, (counts.get(name) ?? 0) + 1);
    found.set(`${name}${counts.get(name)}`, element);
  }
  return found;
}

export const keyOf = (element) => [...keyed(element.localName)].find(([, other]) => other === element)?.[0];

export const valueOf = (field) => (isTick(field) ? field.checked : field.value);

function servedValue(field) {
  if (isTick(field)) return field.defaultChecked;
  if (!field.matches("select")) return field.defaultValue;
  return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0])?.value ?? "";
}

// What a form holds as it is sent. The server's answer replaces that, but not what is typed meanwhile.
export const sending = (form) => ({ form, values: new Map([...form.elements].map((field) => [field, valueOf(field)])) });

function noteDrafts(sent) {
  for (const [key, field] of keyed(FIELD)) {
    const before = sent?.values.has(field) ? sent.values.get(field) : servedValue(field);
    if (valueOf(field) === before) drafts.delete(key);
    else drafts.set(key, valueOf(field));
  }
}

function restoreDrafts() {
  for (const [key, field] of drafts.size ? keyed(FIELD) : []) {
    if (!drafts.has(key)) continue;
    if (isTick(field)) field.checked = drafts.get(key);
    else field.value = drafts.get(key);
  }
}

// Returns whether each fold is open. That of a change that was saved closes, unless it has an id.
function noteFolds(sent) {
  const saved = sent?.form.getAttribute("method") === "post" ? sent.form : null;
  const isSaved = (fold) => !fold.id && saved && (fold.contains(saved) || saved.contains(fold));
  const folds = [...keyed("details")].filter(([key, fold]) => !isSaved(fold) && (fold.open || toggled.has(key)));
  return new Map(folds.map(([key, fold]) => [key, fold.open]));
}

function restoreFolds(folds) {
  for (const [key, fold] of folds.size ? keyed("details") : []) {
    if (!folds.has(key) || fold.open === folds.get(key)) continue;
    if (fold.matches("[data-editing]")) reopened.add(fold);
    fold.open = folds.get(key);
  }
}

function noteFocus() {
  const element = document.activeElement;
  if (!element?.matches(`[data-swap] :is(${FOCUSABLE})`)) return undefined;
  const { localName, selectionStart, selectionEnd, selectionDirection, scrollTop } = element;
  return { key: keyOf(element), localName, range: [selectionStart, selectionEnd, selectionDirection], scrollTop };
}

function restoreFocus(focus) {
  const element = focus && keyed(focus.localName).get(focus.key);
  if (!element) return;
  element.focus({ preventScroll: true });
  if (typeof focus.range[0] === "number") element.setSelectionRange(...focus.range);
  element.scrollTop = focus.scrollTop;
}

// Notes the page's state, and returns the function that puts it back once the page has been swapped.
export function keep({ sent, keepsText }) {
  if (keepsText) noteDrafts(sent);
  else drafts.clear();
  const folds = noteFolds(sent);
  const focus = noteFocus();
  return () => {
    restoreFolds(folds);
    restoreDrafts();
    restoreFocus(focus);
  };
}

document.addEventListener("click", ({ target }) => {
  const fold = target.closest("summary")?.parentElement;
  if (fold) toggled.add(keyOf(fold));
});

// A form takes the focus when a person opens it, and not when it is only put back as it was.
addEventListener("toggle", (event) => reopened.delete(event.target) && event.stopPropagation(), true);
