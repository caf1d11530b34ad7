// Shows new calls as they come. A read doesn't move the ledger, which is all that other pages follow.

import { isActing } from "./acting.js";
import { swap } from "./swap.js";

const EVERY_MS = 2000;

async function look() {
  const shown = document.getElementById("calls")?.dataset;
  if (!shown || document.hidden || isActing || !getSelection().isCollapsed) return;
  const ids = await (await fetch(shown.source)).json();
  if (ids.join() !== shown.ids) await swap();
}

// The page's own pulse says so when the dashboard doesn't answer.
const follow = () => setTimeout(() => look().then(follow, follow), EVERY_MS);
follow();
