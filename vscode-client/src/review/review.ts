/** One waiting edit on the screen: one diff of all its files, with the evidence beside it. */

import path from "node:path";
import * as vscode from "vscode";

import { columnOfCode } from "../columns";
import type { Pages } from "../pages";
import type { ChangedFile, Report, Standing } from "../protocol";
import { showSurvivors } from "../survivors";
import { plain } from "../text";
import { evidence, EVIDENCE_COMMANDS } from "./evidence";

export const SCHEME = "assay-review";
export const SEVERAL = "Assay edit";

function firstChange(file: ChangedFile): vscode.Range {
  const before = (file.old ?? "").split("\n");
  const differing = (file.new ?? "").split("\n").findIndex((line, number) => line !== before[number]);
  const line = Math.max(differing, 0);
  return new vscode.Range(line, 0, line, 0);
}

/** Whether it is there both before and after the edit. */
function isInPlace(file: ChangedFile): boolean {
  return file.new !== null && file.old !== null && !file.old_uri;
}

export class Review {
  /** VS Code keeps the text of an address for a while, and an edit can come back changed. */
  private readonly serial = Date.now();
  private readonly texts = new Map<string, string>();
  /** A diff that opened in the place of a page would leave three narrow columns. */
  private readonly column = columnOfCode();
  private readonly survivors = vscode.languages.createDiagnosticCollection();
  private readonly files: ChangedFile[];
  private panel: vscode.WebviewPanel | undefined;
  private measured = false;
  private drawn = "";
  private opened = false;
  private closed = false;

  constructor(
    public report: Report,
    /** Undefined until the server has said. */
    public standing: Standing | undefined,
    private readonly pages: Pages,
    private readonly onClosed: () => void,
  ) {
    this.files = report.files ?? [];
  }

  get hasFocus(): boolean {
    return this.panel?.active || this.tabs().some((tab) => tab.isActive && tab.group.isActive);
  }

  /** Whether the user has closed its diff. */
  get abandoned(): boolean {
    return this.opened && !this.tabs().length;
  }

  textOf(uri: vscode.Uri): string | undefined {
    return this.texts.get(uri.toString());
  }

  async show(): Promise<void> {
    const [file, ...others] = this.files;
    if (others.length) {
      const rows = this.files.map((one) => [
        this.side(one, one.new === null ? "old" : "new"),
        one.old === null ? undefined : this.side(one, "old"),
        one.new === null ? undefined : this.side(one, "new"),
      ]);
      await vscode.commands.executeCommand("vscode.changes", this.severalTitle, rows);
      // It opens as a preview, which the next file to be opened would replace.
      await vscode.commands.executeCommand("workbench.action.keepEditor");
    } else if (file) {
      const kind =
        file.old === null ? "new file" : file.new === null ? "deletion" : file.old_uri ? "rename" : "edit";
      const name = plain(path.posix.basename(vscode.Uri.parse(file.uri).path));
      const sides = [this.side(file, "old"), this.side(file, "new")];
      const options = { viewColumn: this.column, preview: false, selection: firstChange(file) };
      await vscode.commands.executeCommand(
        "vscode.diff",
        ...sides,
        `${name} (${this.report.verdict} ${kind})`,
        options,
      );
    }
    this.opened = true;
    this.panel = this.pages.create("assay.evidence", "Evidence", EVIDENCE_COMMANDS);
    this.panel.onDidDispose(() => (this.panel = undefined));
    this.update(this.report);
  }

  /** Nothing opens or closes, so the focus stays where it is. */
  update(report: Report, measured = this.measured): void {
    if (this.closed) return;
    this.report = report;
    this.measured = measured;
    const { source } = evidence(report, this.standing, measured);
    // Drawing the same page again would swallow a click.
    if (this.panel && source !== this.drawn) this.pages.fill(this.panel, (this.drawn = source));
    showSurvivors(this.survivors, report.strength?.survivors ?? [], (uri) => {
      const file = this.files.find((one) => one.uri === uri);
      const same = file && report.files?.some((one) => one.uri === uri && one.new === file.new);
      return same ? this.side(file, "new") : undefined;
    });
  }

  async close(preserveFocus = false): Promise<void> {
    this.closed = true;
    this.onClosed();
    this.survivors.dispose();
    this.panel?.dispose();
    await vscode.window.tabGroups.close(this.tabs(), preserveFocus);
  }

  /**
   * Closes it on the user's decision, and says whether a file of the edit is then in view. The file gets the focus
   * before anything else is done, since keys that reach the diff or the evidence are lost.
   */
  async leave(): Promise<boolean> {
    const shown = await this.showPlace();
    await this.close(vscode.window.activeTextEditor?.document.uri.scheme === "file");
    return shown;
  }

  /** Goes to a file of the edit, where one undo takes it back. The cursor stays out of the new code. */
  async showPlace(applied = false): Promise<boolean> {
    const file = this.files.find((one) => (applied ? one.new !== null : isInPlace(one)));
    if (!file) return this.files.every((one) => one.new === null);
    // Closing the review brings a notebook back, with its cursor in the cell.
    if (file.uri.startsWith("vscode-notebook-cell:")) return true;
    try {
      const editor = await vscode.window.showTextDocument(vscode.Uri.parse(file.uri), {
        viewColumn: this.column,
      });
      editor.revealRange(firstChange(file), vscode.TextEditorRevealType.InCenterIfOutsideViewport);
      return true;
    } catch {
      return false; // It has gone since, which the server will say.
    }
  }

  private get severalTitle(): string {
    return `${SEVERAL} ${this.report.trace_id.slice(0, 6)}`;
  }

  private side(file: ChangedFile, side: "old" | "new"): vscode.Uri {
    const real = vscode.Uri.parse((side === "old" && file.old_uri) || file.uri);
    // The diff takes its colours from the name, and a cell or an untitled buffer has no `.py`.
    const name = real.scheme === "file" ? vscode.workspace.asRelativePath(real, false) : `${real.path}.py`;
    const query = `${side}-${this.files.indexOf(file)}-${this.serial}`;
    const place = path.posix.join("/", name.replaceAll("\\", "/"));
    const uri = vscode.Uri.from({ scheme: SCHEME, authority: this.report.trace_id, path: place, query });
    this.texts.set(uri.toString(), file[side] ?? "");
    return uri;
  }

  private tabs(): vscode.Tab[] {
    // The tab of a diff of several files has no type in VS Code's stable API, so it is known by its title.
    return vscode.window.tabGroups.all
      .flatMap((group) => group.tabs)
      .filter(({ input, label }) =>
        input instanceof vscode.TabInputTextDiff
          ? this.texts.has(input.modified.toString())
          : !(input instanceof vscode.TabInputText) && label.startsWith(this.severalTitle),
      );
  }
}
