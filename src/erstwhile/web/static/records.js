// A record's forms take the focus when they open, and close on Cancel. A long passage starts at its quote.

document.addEventListener(
  "toggle",
  ({ target }) => target.matches("[data-editing][open]") && target.querySelector("input, textarea").focus(),
  true,
);

document.addEventListener("reset", ({ target }) => {
  const details = target.closest("[data-editing]");
  details.open = false;
  details.querySelector("summary").focus();
});

function showQuotes() {
  for (const mark of document.querySelectorAll("blockquote mark")) mark.parentElement.scrollTop = mark.offsetTop - 60;
}

document.addEventListener("swapped", showQuotes);
showQuotes();
