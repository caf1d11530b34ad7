// Shows what a form would do before it is sent. The form is posted, so that no address holds its text.

import { hold } from "./buttons.js";
import { show } from "./mistakes.js";
import { request } from "./request.js";

const PAUSE_MS = 500;
const blanks = new WeakMap();
let latest = 0;
let waiting;

const paneOf = (form) => form.querySelector("[data-previewed]");

// While someone types, what is half written is no mistake yet.
async function preview(form, { isAsked = false, submitter } = {}) {
  clearTimeout(waiting);
  const turn = ++latest;
  const pane = paneOf(form);
  if (!blanks.has(pane)) blanks.set(pane, [...pane.childNodes]);
  const body = new URLSearchParams(new FormData(form, submitter));
  body.set("csrf", document.querySelector("meta[name=csrf]").content);
  const response = await request(form.dataset.preview, { method: "POST", body }).catch(() => undefined);
  const answer = await response?.text();
  if (turn !== latest) return;
  pane.inert = false;
  if (response?.ok) {
    pane.replaceChildren(...new DOMParser().parseFromString(answer, "text/html").body.childNodes);
    pane.querySelectorAll("button").forEach(hold);
    if (isAsked) pane.scrollIntoView({ block: "nearest" });
    return;
  }
  pane.replaceChildren(...blanks.get(pane));
  const isJson = response?.headers.get("content-type")?.includes("json");
  if (isAsked) show(form, isJson ? JSON.parse(answer) : { error: answer || "The dashboard doesn't answer." });
}

// What the pane shows is of an earlier text, so it can't be acted on.
document.addEventListener("input", ({ target }) => {
  const form = target.closest("[data-preview]");
  if (!form || paneOf(form).contains(target)) return;
  latest++;
  paneOf(form).inert = true;
  form.querySelector("[data-question]")?.setAttribute("hidden", "");
  clearTimeout(waiting);
  if (form.matches("[data-as-typed]")) waiting = setTimeout(() => preview(form), PAUSE_MS);
});

// A form that was sent before its preview was seen comes back with a question.
for (const question of document.querySelectorAll("[data-preview] [data-question]")) {
  new MutationObserver(() => preview(question.form, { isAsked: true })).observe(question, { childList: true, subtree: true });
}

document.addEventListener(
  "submit",
  (event) => {
    if (!event.submitter?.matches("[data-previews]")) return clearTimeout(waiting);
    event.preventDefault();
    preview(event.target, { isAsked: true, submitter: event.submitter });
  },
  true,
);

document.addEventListener("keydown", (event) => {
  const { key, ctrlKey, metaKey, repeat, target } = event;
  if (key !== "Enter" || repeat) return;
  if (ctrlKey || metaKey) return target.closest("[data-as-typed]")?.requestSubmit();
  // The browser would press the form's first button, which only previews.
  if (!target.matches("[data-previewed] input")) return;
  event.preventDefault();
  target.form.requestSubmit();
});
