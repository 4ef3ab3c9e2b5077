// A refit's result: whether it is better or worse than the version in use, and what became of the file's rows.

import { html, notice, table } from "../dom.js";
import { count, counted, percent } from "../format.js";
import { KINDS } from "../kinds.js";
import { inPlainWords } from "../problems.js";
import { onlySure, sureOfNothing } from "../report.js";

const MOST_LISTED = 20;

/** Whether to advise using it. One can pass the checks and still be a little worse. */
export const advised = ({ comparison }) => comparison.activate && !(comparison.brier?.difference_lower_bound > 0);

/** `active` is the description of the version in use, if that is another. */
export function comparisonView(result, active, added) {
  // The built-in figures are of other texts altogether.
  const before = active?.bundled === false && active;
  const replaced = before && !added && `It has this file’s ${counted(result.rows, "example")}, in place of the ${count(before.rows)} of version ${before.version}.`;
  return [
    html("h2", `Version ${result.version} of “${result.name}”`),
    verdict(result, active),
    result.comparison.activate && result.report.coverage === 0 && notice("warn", "It is sure of no answer yet", html("p", sureOfNothing(result.report))),
    replaced && notice("plain", "It starts afresh", html("p", replaced)),
    result.left_out.map(leftOut),
    figures(result, before),
    html("p.footnote", fileSummary(result)),
  ];
}

function verdict({ comparison: { activate, reason, brier }, report, kind }, active) {
  const say = (tone, title, ...words) => notice(tone, title, html("p", words));
  const rival = active ? (active.bundled ? "the built-in version" : `version ${active.version}`) : "the version before it";
  const worse = brier?.difference_lower_bound > 0;
  if (!activate) return say("warn", worse ? `Worse than ${rival}` : "It did not pass the checks", inPlainWords(reason));
  const sure = report.coverage > 0 && `It is sure of ${percent(report.coverage)} of such texts`;
  const gain = sure && [sure, active?.bundled === false && `, against ${percent(active.report.coverage)} before`, ".", onlySure(report, KINDS[kind])];
  if (!brier) return say("good", "It passed the checks", "Its answers agree with your labels far more often than luck would. ", gain);
  const tried = `Tried on the same ${counted(brier.rows, "example")}, `;
  if (worse) return say("warn", `A little worse than ${rival}`, tried, "its chances were further from the labels. ", gain);
  // The interval is symmetric, so this is its upper end.
  if (2 * brier.difference - brier.difference_lower_bound < 0) return say("good", `Better than ${rival}`, tried, "its chances were closer to the labels. ", gain);
  return say("good", `About as good as ${rival}`, tried, "the two differed by no more than luck. ", gain);
}

function figures(result, before) {
  const versions = [before, result].filter(Boolean);
  const mistakes = Object.entries(KINDS[result.kind].mistakes).map(([key, name]) => [name, key, percent]);
  const rows = [["Examples measured on", "rows", count], ["Sure of", "coverage", percent], ["Wrong when sure", "sure_error", percent], ...mistakes, ["Right overall", "accuracy", percent]];
  return table(
    [`If ${percent(result.report.max_error)} of sure answers may be wrong`, ...versions.map((one) => (one === result ? "New" : "In use"))],
    rows.map(([name, key, write]) => [name, ...versions.map((one) => write(one.report[key]))]),
  );
}

const leftOut = ({ version, rows }) =>
  notice("warn", `It lacks ${counted(rows, "example")} of version ${version}`, html("p", `Examples are added to the version in use. To keep those too, use version ${version}, and then add this file again.`));

function fileSummary({ encoding, duplicates, unlabelled, unlabelled_rows: blankRows, relabelled, conflicts, refused, picked }) {
  const some = (items, between) => items.slice(0, MOST_LISTED).join(between) + (items.length > MOST_LISTED ? `${between}and more` : "");
  return [
    duplicates && `${counted(duplicates, "repeated row")} counted once.`,
    unlabelled && `${counted(unlabelled, "row")} skipped for a blank label (rows ${some(blankRows, ", ")}).`,
    relabelled && `${counted(relabelled, "row")} given a new label.`,
    conflicts.length && `${counted(conflicts.length, "text")} left out for labels that disagree (rows ${some(conflicts.map((rows) => some(rows, ", ")), "; ")}).`,
    refused.length && `${counted(refused.length, "row")} left out, as the model gave no answer (rows ${some(refused, ", ")}).`,
    picked && `${counted(picked, "hand-picked example")} can teach it, and count in no figure.`,
    encoding && !encoding.startsWith("utf-8") && `Text read as ${encoding}.`,
    "The figures hold only if the examples are a random sample of the texts that you will ask about.",
  ]
    .filter(Boolean)
    .join(" ");
}
