/** "Check My Changes": the verdict on the uncommitted work, with each finding's place and cure. */

import * as vscode from "vscode";

import { inEditorWords } from "./cures";
import { log } from "./log";
import { requireTrust } from "./notify";
import { button, type Page, type Pages } from "./pages";
import type { CheckFinding, Place, Report } from "./protocol";
import type { Runs } from "./runs";
import { currentFolder } from "./settings";
import { showSurvivors, strengthInWords } from "./survivors";
import { counted, type Html, html, messageOf } from "./text";

export const [OPEN, CURE, APPROVE] = ["_assay.openFinding", "_assay.cureFinding", "_assay.approveFinding"];

const TITLE = "Assay: your changes";
const APPROVED = "approved";
const MOST_APPROVED = 200;
const HEADINGS: Record<string, string> = {
  verified: "✓ Verified",
  unproven: "△ Unproven",
  failed: "✗ Failed",
  clean: "✓ Nothing to check",
};

/** An approval holds for one test and exactly this change of it. */
function approvalOf({ level, data: { test, old, new: now } }: CheckFinding): string | undefined {
  return level === "gap" && old !== undefined ? JSON.stringify([test, old, now]) : undefined;
}

export class Check {
  private readonly survivors = vscode.languages.createDiagnosticCollection();
  private readonly subscription = vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
    if (!contentChanges.length || !vscode.workspace.getWorkspaceFolder(document.uri) || !this.shown) return;
    this.survivors.delete(document.uri);
    if (!this.shown.outdated) {
      this.shown.outdated = true;
      this.draw();
    }
  });
  private shown:
    { page: Page; uri: string; report?: Report; measuring: boolean; outdated: boolean } | undefined;

  constructor(
    private readonly runs: Runs,
    private readonly pages: Pages,
    private readonly state: vscode.Memento,
  ) {}

  /** Source Control passes its repository, and the page its folder. */
  async run(argument: unknown): Promise<void> {
    requireTrust();
    const root = (argument as Partial<vscode.SourceControl> | undefined)?.rootUri;
    const uri = typeof argument === "string" ? argument : (root ?? currentFolder().uri).toString();
    const page = this.pages.open(TITLE, [OPEN, CURE, APPROVE, "assay.check", "assay.showReport"]);
    const shown: typeof this.shown = (this.shown = { page, uri, measuring: true, outdated: false });
    this.survivors.clear();
    const check = (strength: boolean, where?: vscode.ProgressLocation) =>
      this.runs.command<Report>("Assay: check", "assay.check", { uri, strength }, where);
    shown.report = await page.waitFor(check(false));
    shown.measuring = shown.report.tests.passed > 0 && shown.report.verdict !== "failed";
    this.draw();
    if (!shown.measuring) return;
    const measured = await check(true, vscode.ProgressLocation.Window).catch((error: unknown) =>
      log.warn(messageOf(error)),
    );
    Object.assign(shown, { report: measured ?? shown.report, measuring: false });
    if (shown !== this.shown) return;
    if (!shown.outdated)
      showSurvivors(this.survivors, measured?.strength?.survivors ?? [], (file) => vscode.Uri.parse(file));
    this.draw();
  }

  async open(index: unknown): Promise<void> {
    const { uri, line } = this.places()[Number(index)] ?? {};
    const at = new vscode.Position((line ?? 1) - 1, 0);
    const options = { viewColumn: vscode.ViewColumn.One, selection: new vscode.Range(at, at) };
    if (uri) await vscode.window.showTextDocument(vscode.Uri.parse(uri), options);
  }

  async cure(index: unknown): Promise<void> {
    const cure = this.places()[Number(index)]?.cure;
    if (cure) await vscode.commands.executeCommand(cure.command, ...cure.arguments);
  }

  /** The verdict stays as it is: only the reminder goes. */
  async approve(index: unknown): Promise<void> {
    const finding = this.findings()[Number(index)];
    const approval = finding && approvalOf(finding);
    if (approval) await this.state.update(APPROVED, [...this.approvals(), approval].slice(-MOST_APPROVED));
    this.draw();
  }

  dispose(): void {
    this.survivors.dispose();
    this.subscription.dispose();
  }

  private approvals(): string[] {
    return this.state.get<string[]>(APPROVED, []);
  }

  private findings(): CheckFinding[] {
    const all = this.shown?.report?.findings ?? [];
    return ["reject", "gap"].flatMap((level) => all.filter((finding) => finding.level === level));
  }

  private places(): Place[] {
    const findings = this.findings();
    const survivors = (this.shown?.report?.strength?.survivors ?? []).filter(
      ({ path, line }) => !findings.some((finding) => finding.path === path && finding.line === line),
    );
    return [...findings, ...survivors];
  }

  private item(place: Place, index: number): Html {
    const finding = this.findings()[index];
    const approval = finding && approvalOf(finding);
    const { path, line, cure, message } = place;
    const [first = "", ...rest] = inEditorWords(message).text.replace(`${path}:${line}: `, "").split("\n");
    const approve =
      approval && this.approvals().includes(approval)
        ? html`<span class="good">✓ You approved this</span>`
        : button("Approve", "secondary", APPROVE, `${index}`);
    return html`<li class="${finding?.level ?? "survivor"}">
      ${path ? button(`${path}:${line ?? 1}`, "link", OPEN, `${index}`) : ""}
      <div>${finding?.level === "gap" ? `Not proven: ${first}.` : first}</div>
      ${rest.length ? html`<pre>${rest.map((text) => text.trim()).join("\n")}</pre>` : ""}
      ${approval || cure ? html`<nav>${approval ? approve : ""} ${cure ? button(cure.title, "secondary", CURE, `${index}`) : ""}</nav>` : ""}
    </li>`;
  }

  private draw(): void {
    const { page, uri = "", report, measuring, outdated } = this.shown ?? {};
    if (!page || !report) return;
    const { verdict, tests, strength, notes } = report;
    const problems = this.findings().filter(({ level }) => level === "reject").length;
    const passed = tests.passed ? `${counted(tests.passed, "test")} passed.` : "No test ran.";
    const summary = problems
      ? `${counted(problems, "new problem")}.`
      : verdict === "clean"
        ? report.message
        : passed;
    page.fill(
      html`<header class="${outdated ? "outdated" : verdict}">
          <h1>${HEADINGS[verdict] ?? verdict}</h1>
          <p>${summary} ${outdated ? "You have edited since, so this describes older text." : ""}</p>
        </header>
        <nav>
          ${button("Check Again", outdated ? "primary" : "secondary", "assay.check", uri)}
          ${button("Full report", "link", "assay.showReport", report.trace_id)}
        </nav>
        <ul class="findings">
          ${this.places().map((place, index) => this.item(place, index))}
        </ul>
        <p class="aside">
          ${strength ? `${strengthInWords(strength)}.` : measuring ? "Seeding bugs, to see whether the tests notice…" : ""}
        </p>
        ${notes.map((note) => html`<p class="aside">${inEditorWords(note).text}</p>`)}`,
    );
  }
}
