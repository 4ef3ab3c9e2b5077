// A column of labels: what kind they look like, and how many there are of each.

import { barList, html } from "../dom.js";
import { count, counted } from "../format.js";

const total = (values) => Object.values(values).reduce((sum, rows) => sum + rows, 0);

// Labels are yes/no if most of them are. A fit lists the other rows, and asks which kind is meant.
export const looksLikeChoices = (labels) => labels?.values && 2 * labels.yes_no <= total(labels.values);

export function likeliestKind(picker) {
  const roles = picker.preview?.roles ?? {};
  if (roles.response) return "check";
  return roles.choices || looksLikeChoices(picker.column("label")) ? "choice" : "yes_no";
}

export function labelsView(picker) {
  const { name, values } = picker.column("label") ?? {};
  if (!name) return null;
  if (!values) return html("p.footnote", `“${name}” has too many different values to list. Check that it holds the labels.`);
  // The commonest spelling stands for those that differ only in letter case.
  const classes = new Map();
  for (const [label, rows] of Object.entries(values).sort(([, a], [, b]) => b - a)) {
    const [spelling, earlier] = classes.get(label.toLowerCase()) ?? [label, 0];
    classes.set(label.toLowerCase(), [spelling, earlier + rows]);
  }
  const ranked = [...classes.values()].sort(([, a], [, b]) => b - a);
  const blank = picker.preview.rows - total(values);
  return [
    html("p.footnote", `Rows with each label in “${name}”:`),
    barList(ranked.map(([label, rows]) => [label, rows / total(values), count(rows)]), "label"),
    blank > 0 && html("p.footnote", `${counted(blank, "row")} with no label will be skipped.`),
  ];
}
