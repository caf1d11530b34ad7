// A record's forms take the focus when they open, and close on Cancel. A long passage starts at its quote.

document.addEventListener(
  "toggle",
  ({ target }) => target.matches("[data-editing][open]") && target.querySelector("input:not([type=hidden]), textarea").focus(),
  true,
);

document.addEventListener("reset", ({ target }) => {
  const details = target.closest("[data-editing]");
  details.open = false;
  withdrawQuestion(target);
  details.querySelector("summary").focus();
});

// An answer holds only for the text and the fields that the question was about.
function withdrawQuestion(form) {
  const question = form?.querySelector("[data-question]");
  if (!question) return;
  question.hidden = true;
  for (const choice of question.querySelectorAll("input")) choice.checked = false;
}

document.addEventListener("input", ({ target }) => target.matches("textarea, .triple :is(input, select)") && withdrawQuestion(target.form));

function showQuotes() {
  for (const mark of document.querySelectorAll("blockquote mark")) mark.parentElement.scrollTop = mark.offsetTop - 60;
}

document.addEventListener("swapped", showQuotes);
showQuotes();
