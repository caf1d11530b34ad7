// Replaces the parts of the page that are marked `data-swap` with those of another address.
// What the person has typed, ticked, opened or focused stays as it is.

import { keep } from "./keeping.js";
import { request } from "./request.js";

let latest = 0;

// Says whether it did. `unless` is asked once the answer is here, since the person may have begun something meanwhile.
// `sent` is the form that this page answers, from `sending`.
export async function swap(address = location.href, { history: step = "replace", unless, sent, keepsText = true } = {}) {
  const turn = ++latest;
  const response = await request(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== latest || unless?.()) return false;
  if (new URL(response.url).pathname !== location.pathname || !page.getElementById("sections")) {
    location.assign(address);
    return false;
  }
  const restore = keep({ sent, keepsText });
  document.dispatchEvent(new Event("swapping"));
  for (const part of document.querySelectorAll("[data-swap]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) part.replaceChildren(...fresh.childNodes);
  }
  restore();
  document.dispatchEvent(new Event("restored"));
  history[`${step}State`](null, "", address);
  document.dispatchEvent(new Event("swapped"));
  return true;
}

addEventListener("popstate", () => swap(location.href, { keepsText: false }));
