// Shows new calls as they come. A read doesn't move the ledger, which is all that other pages follow.

import { isActing } from "./acting.js";
import { request } from "./request.js";
import { swap } from "./swap.js";

const EVERY_MS = 2000;

const isBusy = () => isActing || !getSelection().isCollapsed;

async function look() {
  const shown = document.getElementById("calls")?.dataset;
  if (!shown || document.hidden || isBusy()) return;
  const ids = await (await request(shown.source)).json();
  if (ids.join() !== shown.ids) await swap(location.href, { unless: isBusy });
}

// The page's own pulse says so when the dashboard doesn't answer.
const follow = () => setTimeout(() => look().then(follow, follow), EVERY_MS);
follow();
