// Replaces the parts of the page that are marked `data-swap` with those of another address, keeping the focus.

let latest = 0;

export async function swap(address = location.href, { history: keep = "replace" } = {}) {
  const turn = ++latest;
  const response = await fetch(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== latest) return;
  if (new URL(response.url).pathname !== location.pathname || !page.getElementById("sections")) {
    location.assign(address);
    return;
  }
  const { id, value, selectionStart, selectionEnd } = document.activeElement ?? {};
  const opened = [...document.querySelectorAll("[data-swap] details[id][open]")].map((details) => details.id);
  document.dispatchEvent(new Event("swapping"));
  for (const part of document.querySelectorAll("[data-swap]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) part.replaceChildren(...fresh.childNodes);
  }
  for (const one of opened) document.getElementById(one)?.setAttribute("open", "");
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
}

addEventListener("popstate", () => swap());
