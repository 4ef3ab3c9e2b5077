// A problem, in words for someone who did not write the request.

import { Problem } from "./api.js";
import { button, fill, html, notice, table } from "./dom.js";
import { KINDS } from "./kinds.js";

const REWORDED = {
  unauthorized: { title: "That key is not right", detail: "Check it with whoever runs this server." },
  overloaded: { title: "The server is busy", detail: "It has more work than it can finish soon." },
  starting: { title: "The server is starting" },
  invalid_batch: { title: "This file cannot be used" },
  invalid_request: { title: "Something needs changing" },
  cannot_append: { title: "These examples cannot be added" },
  unknown_calibration: { title: "That calibration is not in use", detail: "Pick another, or make one under Fit." },
  unknown_job: { title: "That fit is gone", detail: "The server keeps a fit’s result for a week, or until its calibration is deleted." },
};

// The server names options, where a person sees fields.
const ON_THE_PAGE = [
  [/fit with `kind=choice`/, "pick “One of several choices”"],
  [/(?:with )?`(context|label|question|choices|response|unsupported)_column`/, (_, role) => `under “${COLUMNS[role]}”`],
  [/, and the option `question` is set too\. Leave out the option/, ". Pick it as the column of questions"],
  [/set `kind=check`/, "pick “Supported or not”"],
  [/with `question`/, "under “Question”"],
  [/callers can no longer leave out `question`/, "whoever asks must now say which they mean"],
  [/`(question|choices)` is missing/, (_, field) => `The ${field} field is empty`],
  [/`context`/, "The text"],
  [/(?:in|with) `choices`/, "under “Choices”"],
  [/without `append`/, "with “Replace them”"],
  [/with `append`/, "with “Add to them”"],
  [/with picked=false/, "as “A random sample”"],
  [/ with learn=auto and/, ""],
  [/pass its encoding, such as `encoding=cp1252` for Western Windows/, "choose its encoding from the list"],
  [/with `sheet`/, "under “Sheet”"],
  [/`answer_words`/, "“Answer words”"],
  [/is of the kind `(\w+)`, so its callers/, (_, kind) => `answers “${KINDS[kind].title}”, so programs that use it`],
  [/ \((?:one-vs-rest )?AUC [^)]*\)/, ""],
  [/Its Brier score[a-z ]* is worse than the active version's (on the same \d+ rows) \([^)]*\)/, "Tried $1, its chances were further from the labels"],
  [/ Its Brier score[a-z ]* on the same .*?version's [\d.]+\./, ""],
  [/run against the model's scores/, "are mostly the opposite of the model’s answers"],
  [/(?<![\w'"“{`])context(s?)(?![\w'"”}`])/, (_, plural) => `text${plural}`],
  [/the active version/, "the version in use"],
  [/The active version/, "The version in use"],
];
const COLUMNS = { ...KINDS.check.labelledColumns, ...KINDS.choice.labelledColumns };

/** `retry` is offered where it may help. Anything but a `Problem` is a bug, and is thrown on. */
export function problemView(problem, retry) {
  if (!(problem instanceof Problem)) throw problem;
  const { title, detail, errors, retryAfter } = { ...problem, ...REWORDED[problem.code] };
  const again = retry && problem.passing;
  const view = notice(
    problem.passing ? "warn" : "bad",
    title,
    html("p", inPlainWords(detail), again && retryAfter > 0 && ` Try again in about ${retryAfter} s.`),
    errors?.length > 0 && table(["Row", "What is wrong"], errors.map((bad) => [bad.row, inPlainWords(withoutAdviceIn(detail, bad.detail))]), "prose"),
    again && button("Try again", retry),
  );
  view.setAttribute("role", "alert");
  if (problem.outage || problem.code === "unauthorized") expireWhenConnected(view, retry);
  return view;
}

/** A row's problem, less any advice that the summary has already given. */
function withoutAdviceIn(summary, problem) {
  const [, fault, advice] = problem.match(/^(.*?\.) ([A-Z].*)$/) ?? [];
  return advice && summary.includes(advice) ? fault : problem;
}

/** Call this once the server has answered, so that no message goes on saying that it does not. */
export function clearConnectionProblems() {
  for (const view of document.querySelectorAll(".disconnected")) view.dispatchEvent(new Event("connected"));
}

function expireWhenConnected(view, retry) {
  view.classList.add("disconnected");
  view.addEventListener("connected", () => {
    if (!retry) return view.remove();
    view.className = "notice plain";
    fill(view, html("strong", "Connected again"), html("p", "Your last request did not go through."), button("Try again", retry));
  });
}

/** A sentence of the server's. It puts any other names and commands between backticks. */
export function inPlainWords(sentence) {
  const plain = ON_THE_PAGE.reduce((text, [option, field]) => text.replace(new RegExp(option, "g"), field), sentence);
  return plain.split(/`([^`]+)`/).map((part, i) => (i % 2 ? html("code", part) : part));
}
