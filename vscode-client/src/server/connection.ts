/** The one server of this window: starting it, and starting it again. It serves every workspace folder. */

import * as vscode from "vscode";
import { DidChangeConfigurationNotification, State } from "vscode-languageclient/node";

import type { Interpreter } from "../interpreter";
import { log } from "../log";
import type { EditorModel } from "../models/editorModel";
import { serverEnvironment } from "../models/keys";
import { attempt, notify } from "../notify";
import {
  askModelRequest,
  changedNotification,
  type Checked,
  checkedNotification,
  type Marked,
  marksNotification,
  type Report,
  reportNotification,
  type Status,
  statusNotification,
} from "../protocol";
import { messageOf } from "../text";
import { Client } from "./client";
import type { Locator } from "./locator";

export type ServerStatus = Status | { state: "asleep" | "starting" | "stopped" };

const STOP_MS = 10_000;

export class Connection {
  private readonly statuses = new vscode.EventEmitter<ServerStatus>();
  private readonly reports = new vscode.EventEmitter<Report>();
  private readonly marks = new vscode.EventEmitter<Marked>();
  private readonly checks = new vscode.EventEmitter<Checked>();
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onChecked = this.checks.event;
  /** The code may have changed, while an edit waits. */
  readonly onChanged = this.changes.event;
  readonly onStatus = this.statuses.event;
  readonly onReport = this.reports.event;
  readonly onMarks = this.marks.event;
  status: ServerStatus = { state: "asleep" };

  private client: Client | undefined;
  private started = Promise.resolve();
  private queued = false;

  constructor(
    private readonly locator: Locator,
    private readonly interpreter: Interpreter,
    private readonly secrets: vscode.SecretStorage,
    private readonly editorModel: EditorModel,
  ) {
    locator.onAnswer((allowed) => (allowed || !this.client) && this.restart());
  }

  /** The extension is also activated where there is no Python, to say that it has an MCP server. */
  wake(): void {
    if (this.status.state === "asleep") void this.restart();
  }

  /** Starts never overlap, and several reasons that come together cause only one. */
  restart(): Promise<void> {
    if (!this.queued) {
      this.queued = true;
      this.started = this.started.then(async () => {
        await this.stop();
        this.queued = false;
        this.show({ state: "starting" });
        await attempt(() => this.start());
        if (!this.client?.isRunning()) this.show({ state: "stopped" });
      });
    }
    return this.started;
  }

  /** If there is no server even after another try, the user has been told why, and the work is dropped. */
  async running(): Promise<Client> {
    await this.settled();
    if (!this.client?.isRunning()) await this.restart();
    if (!this.client?.isRunning()) throw new vscode.CancellationError();
    return this.client;
  }

  async settingsChanged(): Promise<void> {
    await this.settled();
    if (this.client?.isRunning()) {
      await this.client.sendNotification(DidChangeConfigurationNotification.type, { settings: null });
    }
  }

  /** LSP does not say whether a change was an undo, or the same text typed again. */
  async tellOfUndo({ document, reason }: vscode.TextDocumentChangeEvent): Promise<void> {
    if (reason !== vscode.TextDocumentChangeReason.Undo || !this.client?.isRunning()) return;
    const uri = this.client.code2ProtocolConverter.asUri(document.uri);
    await this.client.sendNotification("assay/didUndo", { uri, version: document.version });
  }

  async stop(): Promise<void> {
    const { client } = this;
    this.client = undefined;
    await client?.dispose(STOP_MS).catch((error: unknown) => log.warn(messageOf(error)));
  }

  private async settled(): Promise<void> {
    for (let awaited; awaited !== this.started;) await (awaited = this.started);
  }

  private async start(): Promise<void> {
    const program = await this.locator.find();
    if (!program) {
      if (!this.locator.undecided) this.offerInstall();
      return;
    }
    const options = { cwd: this.locator.storage, env: await serverEnvironment(this.secrets) };
    const client = (this.client = new Client(program, options, this.interpreter));
    client.onNotification(statusNotification, (status) => this.show(status));
    client.onNotification(reportNotification, (report) => this.reports.fire(report));
    client.onNotification(marksNotification, (marked) => this.marks.fire(marked));
    client.onNotification(checkedNotification, (checked) => this.checks.fire(checked));
    client.onNotification(changedNotification, () => this.changes.fire());
    client.onRequest(askModelRequest, (question, token) => this.editorModel.ask(question, token));
    client.onDidChangeState(({ newState }) => {
      // Once it runs, the server says how it is.
      if (client !== this.client || newState === State.Running) return;
      this.show({ state: newState === State.Starting ? "starting" : "stopped" });
    });
    await client.start().catch((error: unknown) => {
      throw new Error(`${program} did not start: ${messageOf(error)}. Install it again, or set assay.path.`);
    });
  }

  private offerInstall(): void {
    const message =
      "Assay needs its language server. Install it into a private environment? " +
      "This downloads its Python packages, and changes nothing in your project.";
    notify("info", message, {
      Install: () => {
        // In the line of starts, so that a command waits for it instead of offering it again.
        this.started = this.started.then(() => {
          this.show({ state: "starting" });
          const own = this.locator.privateEnvironment;
          return attempt(async () => (await own.find()) ?? own.install());
        });
        return this.restart();
      },
      "Set Its Path": () => vscode.commands.executeCommand("workbench.action.openSettings", "assay.path"),
    });
  }

  private show(status: ServerStatus): void {
    this.status = status;
    this.statuses.fire(status);
  }
}
