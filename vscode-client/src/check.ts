/** "Check My Changes": the verdict on each folder's uncommitted work. The server keeps it current. */

import * as vscode from "vscode";

import { APPROVE, approvalOf, checkPage, CURE, OPEN, type Row, rowsOf } from "./checkPage";
import { columnOfCode } from "./columns";
import { requireTrust } from "./notify";
import type { Page, Pages } from "./pages";
import type { Checked } from "./protocol";
import type { Runs } from "./runs";
import type { Connection } from "./server/connection";
import { showSurvivors } from "./survivors";

const TITLE = "Assay: your changes";
const APPROVED = "approved";
const MOST_APPROVED = 200;

export class Check {
  private readonly survivors = vscode.languages.createDiagnosticCollection();
  private readonly subscriptions: vscode.Disposable;
  private page: Page | undefined;
  private uris: string[] = [];
  private readonly folders = new Map<string, Checked>();

  constructor(
    connection: Connection,
    private readonly runs: Runs,
    private readonly pages: Pages,
    private readonly state: vscode.Memento,
  ) {
    this.subscriptions = vscode.Disposable.from(
      this.survivors,
      connection.onChecked((checked) => {
        this.folders.set(checked.uri, checked);
        this.draw();
      }),
      connection.onStatus(({ state }) => {
        if (state !== "starting" && state !== "stopped") return;
        // The next server knows nothing of this page.
        for (const folder of this.folders.values()) Object.assign(folder, { current: false, working: null });
        this.draw();
      }),
      pages.onDidClose((title) => title === TITLE && void this.stop()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.page && void this.follow(pages.reuse(TITLE))),
    );
  }

  async run(): Promise<void> {
    requireTrust();
    if (!vscode.workspace.workspaceFolders?.length)
      throw new Error("This needs a project. Open its folder first.");
    await this.follow(this.pages.open(TITLE, [OPEN, CURE, APPROVE, "assay.check", "assay.showReport"]));
  }

  async open(id: unknown): Promise<void> {
    const { uri, line } = this.row(id)?.place ?? {};
    const at = new vscode.Position((line ?? 1) - 1, 0);
    const options = {
      viewColumn: columnOfCode(vscode.ViewColumn.Beside),
      selection: new vscode.Range(at, at),
    };
    if (uri) await vscode.window.showTextDocument(vscode.Uri.parse(uri), options);
  }

  async cure(id: unknown): Promise<void> {
    const cure = this.row(id)?.place.cure;
    if (cure) await vscode.commands.executeCommand(cure.command, ...cure.arguments);
  }

  /** The verdict stays as it is: only the reminder goes. */
  async approve(id: unknown): Promise<void> {
    const approval = approvalOf(this.row(id)?.finding);
    if (approval) await this.state.update(APPROVED, [...this.approvals(), approval].slice(-MOST_APPROVED));
    this.draw();
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private async follow(page: Page): Promise<void> {
    this.page = page;
    this.uris = [];
    this.folders.clear();
    const uris = vscode.workspace.workspaceFolders?.map(({ uri }) => uri.toString()) ?? [];
    this.uris = (await page.waitFor(this.runs.ask<{ uris: string[] }>("assay/followCheck", { uris }))).uris;
    this.draw();
  }

  private async stop(): Promise<void> {
    this.page = undefined;
    this.survivors.clear();
    await this.runs.ask("assay/followCheck", { uris: [] });
  }

  private approvals(): string[] {
    return this.state.get<string[]>(APPROVED, []);
  }

  private shown(): Checked[] {
    const unheard = { report: null, error: "", current: true, working: "verdict" } as const;
    return this.uris.map((uri) => this.folders.get(uri) ?? { uri, ...unheard });
  }

  private row(id: unknown): Row | undefined {
    return this.shown()
      .flatMap(rowsOf)
      .find((row) => row.id === id);
  }

  private draw(): void {
    const folders = this.shown();
    if (!this.page || !folders.length) return;
    const survivors = folders.flatMap(
      ({ report, current }) => (current && report?.strength?.survivors) || [],
    );
    showSurvivors(this.survivors, survivors, (file) => vscode.Uri.parse(file));
    this.page.fill(checkPage(folders, this.approvals()));
  }
}
