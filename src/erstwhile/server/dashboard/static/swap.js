// Replaces the parts of the page that are marked `data-swap` with those of another address.
// The focus stays where it is, and so does whatever was typed and not yet sent.

import { request } from "./request.js";

let latest = 0;

function unsentText() {
  const fields = [...document.querySelectorAll("[data-swap] :is(input, textarea)[id]")];
  return fields.filter((field) => field.value !== field.defaultValue && !field.matches("[type=checkbox], [type=radio]"));
}

// Says whether it did. `unless` is asked once the answer is here, since the person may have begun something meanwhile.
export async function swap(address = location.href, { history: keep = "replace", unless, keepsText = true } = {}) {
  const turn = ++latest;
  const response = await request(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== latest || unless?.()) return false;
  if (new URL(response.url).pathname !== location.pathname || !page.getElementById("sections")) {
    location.assign(address);
    return false;
  }
  const { id, value, selectionStart, selectionEnd } = document.activeElement ?? {};
  const opened = [...document.querySelectorAll("[data-swap] details[id][open]")].map((details) => details.id);
  const written = keepsText ? unsentText() : [];
  document.dispatchEvent(new Event("swapping"));
  for (const part of document.querySelectorAll("[data-swap]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) part.replaceChildren(...fresh.childNodes);
  }
  for (const one of opened) document.getElementById(one)?.setAttribute("open", "");
  for (const field of written) {
    const fresh = document.getElementById(field.id);
    if (fresh) fresh.value = field.value;
  }
  const focused = id && document.getElementById(id);
  if (focused && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
    if (typeof selectionStart === "number") {
      focused.value = value;
      focused.setSelectionRange(selectionStart, selectionEnd);
    }
  }
  history[`${keep}State`](null, "", address);
  document.dispatchEvent(new Event("swapped"));
  return true;
}

addEventListener("popstate", () => swap(location.href, { keepsText: false }));
