/** Joins the parts. The extension analyses nothing: it starts the server and draws what that reports. */

import * as vscode from "vscode";

import { type Action, ACTIONS, Actions } from "./actions";
import { Check } from "./check";
import { APPROVE, CURE, OPEN } from "./checkPage";
import { refreshSetUp, showSetUp } from "./doctor";
import { showFailuresInline } from "./failures";
import { showHistory, showReport } from "./history";
import { Interpreter } from "./interpreter";
import { log } from "./log";
import { Marks } from "./marks";
import { offerMcpServer } from "./mcp";
import { EditorModel } from "./models/editorModel";
import { ModelPicker } from "./models/picker";
import { NEIGHBOUR_SETTINGS } from "./neighbours";
import { attempt } from "./notify";
import { Outcomes } from "./outcomes";
import { Pages } from "./pages";
import { Prompts, SEND_PROMPT } from "./prompts";
import type { Review } from "./review/review";
import { Reviews } from "./review/reviews";
import { Waiting } from "./review/waiting";
import { Runs } from "./runs";
import { DOCUMENTS } from "./server/client";
import { Connection } from "./server/connection";
import { Locator } from "./server/locator";
import { setUserSetting, userSetting } from "./settings";
import { MENU_COMMAND, StatusBar } from "./statusBar";

let stopServer: (() => Promise<void>) | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const interpreter = new Interpreter();
  const editorModel = new EditorModel(context.globalState);
  const connection = new Connection(
    new Locator(context, interpreter),
    interpreter,
    context.secrets,
    editorModel,
  );
  const runs = new Runs(connection);
  const pages = new Pages(context.extensionUri);
  const waiting = new Waiting(context.workspaceState);
  const reviews = new Reviews(pages, waiting);
  const outcomes = new Outcomes(runs, reviews, waiting);
  const prompts = new Prompts();
  const actions = new Actions(runs, outcomes, pages, prompts);
  const check = new Check(connection, runs, pages, context.workspaceState);
  const statusBar = new StatusBar(connection, editorModel, waiting);

  const onReview = (act: (review: Review) => unknown) => (argument: unknown) =>
    act(reviews.meantBy(argument));
  const commands: Record<string, (argument: unknown) => unknown> = {
    "assay.review": (argument) => outcomes.review((argument as { trace_id?: string } | undefined)?.trace_id),
    "assay.accept": onReview((review) => outcomes.accept(review)),
    "assay.reject": onReview((review) => outcomes.reject(review)),
    "assay.revise": onReview((review) => actions.revise(review)),
    "assay.addTests": onReview((review) => outcomes.addTests(review)),
    [SEND_PROMPT]: () => prompts.send(),
    "assay.anywhere": () => actions.performAnywhere(),
    "assay.check": () => check.run(),
    [OPEN]: (id) => check.open(id),
    [CURE]: (id) => check.cure(id),
    [APPROVE]: (id) => check.approve(id),
    "assay.cancel": () => runs.cancelAll(),
    "assay.showReport": (trace) => showReport(runs, pages, typeof trace === "string" ? trace : undefined),
    "assay.history": () => showHistory(runs, pages),
    "assay.toggleLive": () => setUserSetting("liveResults", !(userSetting("liveResults") ?? true)),
    "assay.chooseModel": async () => {
      if (!(await new ModelPicker(context.secrets, editorModel, runs).show())) return;
      statusBar.draw();
      await connection.settingsChanged();
      await refreshSetUp(runs, pages);
    },
    "assay.doctor": () => showSetUp(runs, pages),
    "assay.restart": () => connection.restart(),
    [MENU_COMMAND]: () => statusBar.showMenu(),
  };
  for (const action of Object.keys(ACTIONS) as Action[]) {
    commands[action] = (argument) => actions.perform(action, argument);
  }

  const wakeFor = (document: vscode.TextDocument) => {
    if (vscode.languages.match(DOCUMENTS, document)) connection.wake();
  };
  const settingsChanged = () => attempt(() => connection.settingsChanged());
  context.subscriptions.push(
    log,
    interpreter,
    reviews,
    statusBar,
    check,
    prompts,
    new Marks(connection),
    showFailuresInline(),
    offerMcpServer(connection, interpreter),
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(name, (argument: unknown) => attempt(() => run(argument))),
    ),
    connection.onReport((report) => attempt(() => outcomes.present(report))),
    connection.onChanged(() => attempt(() => outcomes.refreshReviews())),
    vscode.workspace.onDidOpenTextDocument(wakeFor),
    vscode.workspace.onDidChangeTextDocument((change) => connection.tellOfUndo(change)),
    interpreter.onDidChange(settingsChanged),
    vscode.extensions.onDidChange(settingsChanged),
    // The server takes its trust, endpoint and key once, when it starts.
    vscode.workspace.onDidGrantWorkspaceTrust(() => connection.restart()),
    context.secrets.onDidChange(() => connection.restart()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      const affects = (...sections: string[]) => sections.some((name) => change.affectsConfiguration(name));
      if (affects("assay.path", "assay.baseUrl")) await connection.restart();
      else if (affects("assay", "[python]", ...NEIGHBOUR_SETTINGS)) await settingsChanged();
    }),
  );

  stopServer = () => connection.stop();
  vscode.workspace.textDocuments.forEach(wakeFor);
  void attempt(() => outcomes.recall());
}

export async function deactivate(): Promise<void> {
  await stopServer?.();
}
