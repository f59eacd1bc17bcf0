/** The page beside the diff: why this edit can be trusted, and how far. */

import * as vscode from "vscode";

import { inEditorWords } from "../cures";
import { button } from "../pages";
import type { ChangedFile, Report, Standing } from "../protocol";
import { strengthInWords } from "../survivors";
import { counted, type Html, html, prose, testId } from "../text";

export const EVIDENCE_COMMANDS = [
  "assay.accept",
  "assay.reject",
  "assay.showReport",
  "assay.revise",
  "assay.addTests",
];

const MOST_ITEMS = 8;

function list(items: string[], look = "names"): Html | "" {
  if (!items.length) return "";
  const rest = items.length - MOST_ITEMS;
  const shown = look === "names" ? testId : prose;
  return html`<ul class="${look}">
    ${items.slice(0, MOST_ITEMS).map((item) => html`<li>${shown(inEditorWords(item).text)}</li>`)}
    ${rest > 0 ? html`<li class="aside">and ${rest} more, in the report</li>` : ""}
  </ul>`;
}

function tests({ tests: { ran, passed, failed, reused } }: Report): string {
  const now = ran ? `${ran} ran: ${passed} passed, ${failed} failed` : "None ran";
  return reused ? `${now}; ${counted(reused, "earlier result")} still held` : now;
}

function quality({ quality: after, quality_before: before }: Report): string {
  if (after === null) return "";
  if (before === null) return `${after} of 100`;
  return before === after ? `${after} of 100, unchanged` : `${before} → ${after} of 100`;
}

function author({ proposer, model }: Report): string {
  const names: Record<string, string> = { autofix: "Ruff's safe fixes", search: "Repair search" };
  return proposer ? (names[proposer] ?? model ?? proposer) : "";
}

function fileName(file: ChangedFile): string {
  const name = (uri: string) => vscode.workspace.asRelativePath(vscode.Uri.parse(uri), false);
  if (file.old_uri) return `${name(file.old_uri)} → ${name(file.uri)}`;
  return name(file.uri) + (file.old === null ? " (new)" : file.new === null ? " (deleted)" : "");
}

function strength({ strength, trace_id }: Report, measured: boolean): Html | string {
  if (!strength)
    return measured ? "" : html`<span class="aside">Seeding bugs, to see whether the tests notice…</span>`;
  const survivors = strength.survivors.map(({ path, line, message }) => `${path}:${line}: ${message}`);
  const cure = survivors.length
    ? html`<nav>${button("Add the missing tests", "secondary", "assay.addTests", trace_id)}</nav>`
    : "";
  return html`${strengthInWords(strength)}${list(survivors, "notes")}${cure}`;
}

function cost({ model_calls: calls, tokens, cost }: Report): string {
  if (!calls) return "Free: no model was called";
  const price = cost === null ? "Price unknown" : cost ? `$${cost.toFixed(4)}` : "Free";
  return `${price}: ${counted(calls, "model call")}, ${counted(tokens, "token")}`;
}

function facts(report: Report, measured: boolean): Html[] {
  const { iterations, candidates, seconds, files = [] } = report;
  const rows = {
    Tests: tests(report),
    "Now pass": list(report.fixed_tests),
    "Still fail": list(report.failing_tests),
    "Findings gone": list(report.diagnostics_gone),
    Quality: quality(report),
    Behaviour: report.inputs_agreed ? `The same on ${counted(report.inputs_agreed, "input")}` : "",
    Speed: report.speedup ? `${report.speedup.toFixed(1)} times as fast` : "",
    Strength: strength(report, measured),
    Files: files.length > 1 || files[0]?.old_uri ? list(files.map(fileName)) : "",
    "Written by": author(report),
    Work: `${counted(iterations, "round")}, ${counted(candidates, "candidate")}, ${seconds.toFixed(1)} s`,
    Cost: cost(report),
    Notes: list(report.notes, "notes"),
  };
  return Object.entries(rows)
    .filter(([, value]) => value)
    .map(
      ([name, value]) =>
        html`<tr>
          <th>${name}</th>
          <td>${value}</td>
        </tr>`,
    );
}

const DOUBTS = {
  unknown: ["One moment…", "Assay is checking that the code is still as it was."],
  outdated: [
    "Out of date",
    "The code has changed since this edit was checked. Accepting it checks it again first.",
  ],
  overtaken: [
    "Out of date",
    "You have changed the code that this edit replaces. Undo that to have the edit.",
  ],
};

function header(report: Report, standing: Standing | undefined): Html {
  if (standing !== "current") {
    const [title = "", text = ""] = DOUBTS[standing ?? "unknown"];
    return html`<header class="outdated">
      <h1>${title}</h1>
      <p>${text}</p>
    </header>`;
  }
  const verdict =
    report.verdict === "verified"
      ? html`<h1>✓ Verified</h1>
          <p>Every changed statement ran in a passing test.</p>`
      : html`<h1>△ Unproven</h1>
          <p>It broke no check, but it is not proven. Read it with care.</p>
          ${list(report.gaps, "gaps")}`;
  return html`<header class="${report.verdict}">${verdict}</header>`;
}

export function evidence(report: Report, standing: Standing | undefined, measured: boolean): Html {
  if (!report.files) {
    return html`<header class="outdated">
      <h1>No longer waiting</h1>
      <p>${report.message}</p>
    </header>`;
  }
  const id = report.trace_id;
  const accept =
    report.verdict === "verified"
      ? button("Accept", "primary", "assay.accept", id)
      : button("Accept Unproven", "secondary", "assay.accept", id);
  return html`${header(report, standing)}
    <nav>
      ${standing === "overtaken" ? "" : accept} ${button("Reject", "secondary", "assay.reject", id)}
      ${button("Change this…", "secondary", "assay.revise", id)}
      ${button("Full report", "link", "assay.showReport", id)}
    </nav>
    <table class="facts">
      <tr>
        <th>Task</th>
        <td>${report.action ?? ""} <span class="names">${report.target ?? ""}</span></td>
      </tr>
      ${facts(report, measured)}
    </table>`;
}
