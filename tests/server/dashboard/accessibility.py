"""Checks the page in a browser's tab with axe-core."""

import os
from pathlib import Path

import pytest

from tests.server.dashboard.conftest import REQUIRED

# Read now, since each test clears the environment.
AXE = os.environ.get("ERSTWHILE_TESTS_AXE")

# Every rule in the light theme, and those on colour again in the dark one. What is folded away is opened first.
_RUN = """async () => {
  for (const fold of document.querySelectorAll("main details:not([name])")) fold.open = true;
  const faults = [];
  const onColour = ["color-contrast", "link-in-text-block"];
  // A graph's label is cut to fit, even within a word, which axe-core can't match with the whole name.
  const isCutLabel = ({target}) => document.querySelector(target).closest("svg a")?.textContent.trim().endsWith("…");
  const themes = {light: {rules: {"target-size": {enabled: true}}}, dark: {runOnly: onColour}};
  for (const [theme, options] of Object.entries(themes)) {
    document.documentElement.dataset.theme = theme;
    for (const animation of document.getAnimations()) animation.cancel();
    const {violations} = await axe.run({...options, preload: false, resultTypes: ["violations"]});
    for (const {id, nodes: all} of violations) {
      const nodes = id === "label-content-name-mismatch" ? all.filter((node) => !isCutLabel(node)) : all;
      if (!nodes.length) continue;
      faults.push(`${theme}, ${id} (${nodes.length}), at ${nodes[0].target}: ${nodes[0].failureSummary}`);
    }
  }
  return faults;
}"""


def violations(page):
    """What the open page breaks of WCAG 2.2 AA and of axe-core's best practices, in either theme."""
    if not AXE:
        (pytest.fail if REQUIRED else pytest.skip)("ERSTWHILE_TESTS_AXE doesn't name axe-core's axe.min.js.")
    # Evaluated, since the content security policy would refuse a script element.
    page.evaluate(Path(AXE).read_text(encoding="utf-8"))
    return page.evaluate(_RUN)
