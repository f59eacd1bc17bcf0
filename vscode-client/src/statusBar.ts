/** What the server is doing and with which model, and the menu behind it. */

import * as vscode from "vscode";

import { log } from "./log";
import type { EditorModel } from "./models/editorModel";
import type { Waiting } from "./review/waiting";
import type { Connection } from "./server/connection";
import { userSetting } from "./settings";
import { plain } from "./text";

export const MENU_COMMAND = "_assay.menu";

const LONGEST_MODEL = 28;

function shortened(model: string): string {
  const name = model.replace(/^(openai|ollama|local):(.*[\\/])?/, "");
  return name.length > LONGEST_MODEL ? `${name.slice(0, LONGEST_MODEL - 1)}…` : name;
}

export class StatusBar {
  private readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 100);
  private readonly live = vscode.window.createStatusBarItem("live", vscode.StatusBarAlignment.Right, 99.9);
  private readonly subscriptions: vscode.Disposable;

  constructor(
    private readonly connection: Connection,
    private readonly editorModel: EditorModel,
    private readonly waiting: Waiting,
  ) {
    this.item.name = "Assay";
    Object.assign(this.live, { name: "Assay: live results", command: "assay.toggleLive" });
    this.subscriptions = vscode.Disposable.from(
      this.item,
      this.live,
      waiting.onDidChange(() => this.draw()),
      vscode.workspace.onDidChangeConfiguration(() => this.draw()),
      connection.onStatus(() => this.draw()),
      vscode.window.onDidChangeVisibleTextEditors(() => this.draw()),
      vscode.workspace.onDidOpenTextDocument(() => this.draw()),
    );
  }

  draw(): void {
    const { item } = this;
    const { status } = this.connection;
    item.command = MENU_COMMAND;
    item.backgroundColor =
      status.state === "stopped" ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    if ("model" in status) {
      const model = (status.model === "editor" && this.editorModel.choice?.name) || status.model;
      const resting = vscode.workspace.isTrusted ? "$(beaker) Assay" : "$(shield) Assay: restricted";
      const state = {
        idle: resting,
        checking: "$(sync~spin) Assay: checking",
        fixReady: "$(lightbulb) Assay: fix ready",
      };
      const ready = this.waiting.traces.length > 0 && !(status.state === "checking" && status.trace_id);
      const named = status.loading ? "" : ` · ${plain(shortened(model ?? "no model"))}`;
      item.text = (ready ? "$(diff) Assay: edit ready" : state[status.state]) + named;
      item.tooltip = plain(
        [status.detail, !status.loading && `Model: ${model ?? "none"}`].filter(Boolean).join("\n"),
      );
      if (ready) {
        item.command = "assay.review";
      } else if (status.state === "fixReady") {
        item.command = {
          title: "Review",
          command: "assay.review",
          arguments: [{ trace_id: status.trace_id }],
        };
      }
    } else {
      item.text = status.state === "starting" ? "$(sync~spin) Assay: starting" : "$(warning) Assay: stopped";
      item.tooltip = "The log says which server was looked for, and what became of it.";
    }
    const onPython = vscode.window.visibleTextEditors.some(
      ({ document }) => document.languageId === "python",
    );
    item[
      status.state !== "asleep" && (onPython || status.state !== "idle" || this.waiting.traces.length)
        ? "show"
        : "hide"
    ]();
    const live = userSetting("liveResults") ?? true;
    const { failing, left } = "model" in status ? status : { failing: 0, left: 0 };
    const counts = [
      failing && `${failing.toLocaleString("en")} failing`,
      left && `${left.toLocaleString("en")} left`,
    ];
    this.live.text = [live ? "$(eye) Live" : "$(eye-closed) Live off", ...counts].filter(Boolean).join(" · ");
    this.live.tooltip = live
      ? "Assay runs the affected tests as you type. Click to turn that off."
      : "Click to have Assay run the affected tests as you type.";
    this.live[onPython && "model" in status && vscode.workspace.isTrusted ? "show" : "hide"]();
  }

  async showMenu(): Promise<void> {
    const { status } = this.connection;
    const entry = (label: string, ...command: [string, ...string[]]) => ({
      label,
      run: (): unknown => vscode.commands.executeCommand(...command),
    });
    const chosen = await vscode.window.showQuickPick(
      [
        ...(status.state === "checking" && status.trace_id
          ? [entry("$(debug-stop) Cancel", "assay.cancel")]
          : []),
        entry("$(beaker) Check My Changes", "assay.check"),
        entry("$(history) Show the History", "assay.history"),
        entry("$(chip) Choose a Model...", "assay.chooseModel"),
        entry("$(checklist) Check the Set-up", "assay.doctor"),
        entry("$(note) Show the Last Report", "assay.showReport"),
        entry("$(gear) Open the Settings", "workbench.action.openSettings", "@ext:assay-ls.assay"),
        { label: "$(output) Show the Log", run: () => log.show() },
        entry("$(refresh) Restart the Server", "assay.restart"),
      ],
      { title: "Assay" },
    );
    await chosen?.run();
  }

  dispose(): void {
    this.subscriptions.dispose();
  }
}
