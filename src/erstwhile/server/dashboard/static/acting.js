// Sends the owner's forms, and says what came of them.

import { hold, pageButtons } from "./buttons.js";
import { sending } from "./keeping.js";
import { show } from "./mistakes.js";
import { request } from "./request.js";
import { swap } from "./swap.js";

const toast = document.getElementById("toast");
const [words, undoButton] = toast.children;
const undos = [];
let hiding;
export let isActing = false;

export function tell(message, { failed = false } = {}) {
  words.textContent = message;
  toast.classList.toggle("failed", failed);
  undoButton.hidden = !undos.length;
  hold(undoButton);
  toast.hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(() => toast.classList.add("faded"), failed ? 20_000 : 8_000);
  toast.classList.remove("faded");
}

function setActing(value) {
  isActing = value;
  document.body.ariaBusy = value ? "true" : null;
}

// The form stays as it was filled in, and shows what it must know before it can be saved.
function ask(form, question) {
  const part = form.querySelector("[data-question]");
  part.querySelector("legend").textContent = question;
  part.hidden = false;
  part.scrollIntoView({ block: "nearest" });
  pageButtons().forEach(hold);
}

async function refused(mistake, form) {
  if (mistake.field && show(form, mistake)) return;
  const isItem = form?.closest("[data-item], [data-many]");
  if (isItem || !show(form, mistake)) tell(mistake.error, { failed: true });
  // An item of a list may have been refused because it has changed, so show it as it is now.
  if (isItem) await swap();
}

export async function act(address, fields = new URLSearchParams(), { isUndo = false, form } = {}) {
  if (isActing) return;
  setActing(true);
  const sent = form && sending(form);
  let isLeaving = false;
  try {
    fields.set("csrf", document.querySelector("meta[name=csrf]").content);
    const response = await request(address, { method: "POST", body: fields });
    const isJson = response.headers.get("content-type")?.includes("json");
    const done = isJson ? await response.json() : { error: await response.text() };
    if (done.error) return await refused(done, form);
    if (done.question) return ask(form, done.question);
    if (done.go && new URL(done.go, location).pathname !== location.pathname) {
      sessionStorage.setItem("done", JSON.stringify(done));
      isLeaving = true;
      return location.assign(done.go);
    }
    await swap(done.go || location.href, { sent });
    pageButtons().forEach(hold);
    finish(done, isUndo);
  } catch {
    tell("The dashboard doesn't answer. Once it runs again, Activity shows what was kept.", { failed: true });
  } finally {
    setActing(isLeaving);
  }
}

// The browser may bring the page back as it was left.
addEventListener("pageshow", ({ persisted }) => persisted && setActing(false));

function finish(done, isUndo = false) {
  if (isUndo) undos.pop();
  // After something that can't be undone, the key must not reach past it to an earlier action.
  if (done.undo) undos.push(done.undo);
  else if (!isUndo) undos.length = 0;
  tell(done.message);
}

undoButton.addEventListener("click", () => {
  if (undos.length) act(undos.at(-1), undefined, { isUndo: true });
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  const method = form.getAttribute("method") ?? "get";
  if (event.defaultPrevented || method === "dialog" || form.matches("[data-leaves]")) return;
  const address = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.pathname;
  const fields = new URLSearchParams(new FormData(form, event.submitter));
  event.preventDefault();
  if (method === "post") return act(address, fields, { form });
  const target = new URL(address, location);
  target.search = new URLSearchParams([...fields].filter(([, value]) => value));
  if (target.pathname === location.pathname) swap(target.href, { history: "push", sent: sending(form) });
  else location.assign(target);
});

document.addEventListener("change", (event) => {
  if (event.target.matches("form[data-auto] :is(select, [type=checkbox], [type=radio])")) event.target.form.requestSubmit();
});

const arrived = sessionStorage.getItem("done");
sessionStorage.removeItem("done");
if (arrived) finish(JSON.parse(arrived));
