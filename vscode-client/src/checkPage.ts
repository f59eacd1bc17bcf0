/** The page of "Check My Changes": a verdict, and each finding with its place and its cure. */

import * as vscode from "vscode";

import { inEditorWords } from "./cures";
import { button } from "./pages";
import type { Checked, CheckFinding, Place, Report } from "./protocol";
import { strengthInWords } from "./survivors";
import { counted, type Html, html, prose } from "./text";

export const [OPEN, CURE, APPROVE] = ["_assay.openFinding", "_assay.cureFinding", "_assay.approveFinding"];

/** The worst comes first. */
const HEADINGS = {
  failed: "✗ Failed",
  error: "✗ Not checked",
  working: "Checking…",
  unproven: "△ Unproven",
  verified: "✓ Verified",
  clean: "✓ Nothing to check",
};
type Look = keyof typeof HEADINGS;
const WORK = {
  verdict: "Checking again…",
  problems: "Looking for more problems…",
  strength: "Seeding bugs, to see whether the tests notice…",
};

export interface Row {
  /** A click may come after a newer report has, so a row is known by what it says and not by its number. */
  id: string;
  place: Place;
  messages: string[];
  finding?: CheckFinding;
}

/** An approval holds for one test and exactly this change of it. */
export function approvalOf(finding: CheckFinding | undefined): string | undefined {
  const { test, old, new: now } = finding?.data ?? {};
  return finding?.level === "gap" && old !== undefined ? JSON.stringify([test, old, now]) : undefined;
}

/** The seeded bugs of one line share a row, unless a finding already speaks for that line. */
export function rowsOf({ report }: Checked): Row[] {
  const rowOf = (place: Place): Row => {
    const message = inEditorWords(place.message)
      .text.replace(`${place.path}:${place.line}: `, "")
      .replace(`${place.path}::`, "");
    return { id: JSON.stringify([place.uri, place.line, message.slice(0, 200)]), place, messages: [message] };
  };
  const rows: Row[] = ["reject", "gap"].flatMap((level) =>
    (report?.findings ?? [])
      .filter((finding) => finding.level === level)
      .map((finding) => ({ ...rowOf(finding), finding })),
  );
  for (const survivor of report?.strength?.survivors ?? []) {
    const same = rows.find(({ place }) => place.path === survivor.path && place.line === survivor.line);
    if (!same) rows.push(rowOf(survivor));
    else if (!same.finding) same.messages.push(...rowOf(survivor).messages);
  }
  return rows;
}

function item({ id, place, messages, finding }: Row, approvals: string[]): Html {
  const { path, line, cure } = place;
  const approval = approvalOf(finding);
  const approve =
    approval && approvals.includes(approval)
      ? html`<span class="good">✓ You approved this</span>`
      : button("Approve", "secondary", APPROVE, id);
  const texts = messages.map((message) => {
    const [first = "", ...rest] = message.split("\n");
    return html`<div>${prose(finding?.level === "gap" ? `Not proven: ${first}.` : first)}</div>
      ${rest.length ? html`<pre>${rest.map((text) => text.trim()).join("\n")}</pre>` : ""}`;
  });
  return html`<li class="${finding?.level ?? "survivor"}">
    ${path ? button(`${path}:${line ?? 1}`, "link", OPEN, id) : ""} ${texts}
    ${approval || cure ? html`<nav>${approval ? approve : ""} ${cure ? button(cure.title, "secondary", CURE, id) : ""}</nav>` : ""}
  </li>`;
}

function lookOf({ report, error }: Checked): Look {
  if (error) return "error";
  if (!report) return "working";
  return report.verdict === "question" ? "unproven" : report.verdict;
}

function testsInWords({ tests: { passed, reused } }: Report): string {
  if (!reused) return passed ? `${counted(passed, "test")} passed.` : "No test ran.";
  if (!passed) return `${counted(reused, "test")} passed earlier on the same code.`;
  return `${counted(passed + reused, "test")} passed: ${passed} now, and ${reused} earlier on the same code.`;
}

function summaryOf({ report, error }: Checked): string {
  if (!report) return error ? inEditorWords(error).text : "Running the checkers and the tests.";
  const problems = report.findings.filter(({ level }) => level === "reject").length;
  if (problems) return `${counted(problems, "new problem")}.`;
  return report.verdict === "clean" ? report.message : testsInWords(report);
}

function nameOf({ uri }: Checked): string {
  return vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(uri))?.name ?? uri;
}

function details(folder: Checked, approvals: string[]): Html {
  const { report, working } = folder;
  if (!report) return html``;
  return html`<ul class="findings">
      ${rowsOf(folder).map((row) => item(row, approvals))}
    </ul>
    ${report.strength ? html`<p class="aside">${strengthInWords(report.strength)}.</p>` : ""}
    ${working ? html`<p class="aside">${WORK[working]}</p>` : ""}
    ${report.notes.map((note) => html`<p class="aside">${prose(inEditorWords(note).text)}</p>`)}`;
}

function reportLink({ report }: Checked): Html | "" {
  return report && report.verdict !== "clean"
    ? button("Full report", "link", "assay.showReport", report.trace_id)
    : "";
}

export function checkPage(folders: Checked[], approvals: string[]): Html {
  const looks = Object.keys(HEADINGS) as Look[];
  const sorted = [...folders].sort((one, other) => looks.indexOf(lookOf(one)) - looks.indexOf(lookOf(other)));
  const [worst] = sorted;
  if (!worst) return html``;
  const look = lookOf(worst);
  const outdated = folders.some(({ current }) => !current);
  const waits = folders.some(({ current, working }) => !current && !working);
  const several = (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
  const lines = sorted.map(
    (one) => html`<p>${several ? html`<b>${nameOf(one)}</b>: ` : ""}${summaryOf(one)}</p>`,
  );
  const header = outdated
    ? html`<header class="outdated">
        <h1>Out of date</h1>
        <p>The code has changed since this check. ${waits ? "" : WORK.verdict}</p>
      </header>`
    : html`<header class="${look}">
        <h1>${HEADINGS[look]}</h1>
        ${lines}
      </header>`;
  const sections = sorted
    .filter(({ report }) => report && report.verdict !== "clean")
    .map(
      (one) =>
        html`${several ? html`<h2>${nameOf(one)} ${reportLink(one)}</h2>` : ""}${details(one, approvals)}`,
    );
  return html`${header}
    <nav>
      ${button("Check Again", waits ? "primary" : "secondary", "assay.check")}
      ${several ? "" : reportLink(worst)}
    </nav>
    ${sections}`;
}
