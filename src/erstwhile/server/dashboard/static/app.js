// Keeps the page in step with the ledger, whichever process writes to it.

import { isActing } from "./acting.js";
import { isTyping } from "./keys.js";
import { request } from "./request.js";
import { swap } from "./swap.js";

const EVERY_MS = 2000;
const live = document.querySelector("[data-live]");
let shown = document.querySelector("meta[name=pulse]").dataset.beat;
let waiting = 0;

// Nothing is replaced under someone who is editing, selecting, or about to decide on what they see.
const isBusy = () =>
  isActing ||
  (isTyping() && document.activeElement.value !== document.activeElement.defaultValue) ||
  !getSelection().isCollapsed ||
  document.querySelector("dialog[open], details[data-editing][open], [data-still], form[method=post] button:hover");

function showWaiting() {
  const count = document.querySelector("[data-waiting]");
  if (count) Object.assign(count, { textContent: waiting, hidden: !waiting });
}

async function beat() {
  const response = await request(document.querySelector("meta[name=pulse]").content, { redirect: "manual" });
  // Signed out, here or at a proxy.
  if (response.type === "opaqueredirect" && !isBusy()) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const pulse = await response.json();
  waiting = pulse.waiting;
  showWaiting();
  if (pulse.beat === shown || isBusy()) return;
  if (await swap(location.href, { unless: isBusy })) shown = pulse.beat;
}

async function follow() {
  if (!document.hidden) {
    const isLive = await beat().then(() => true, () => false);
    live.classList.toggle("lost", !isLive);
    live.textContent = isLive ? "Live" : "Not connected";
  }
  setTimeout(follow, EVERY_MS);
}

document.addEventListener("swapped", showWaiting);
follow();
