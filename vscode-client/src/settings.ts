/** Reading VS Code's settings. What the user has not set goes as null, so that `[tool.assay]` shows through. */

import * as vscode from "vscode";

import type { Interpreter } from "./interpreter";
import { pyrightIsShown, ruffFixesOnSave, ruffIsShown } from "./neighbours";
import { plain } from "./text";

interface UserSettings {
  model: string;
  baseUrl: string;
  path: string;
  applyVerified: boolean;
  onSave: string;
  onAutosave: boolean;
  paidOnSave: boolean;
  liveResults: boolean;
  modelTimeout: number;
}

/** For settings that choose where code goes, what is spent or what is run, which no workspace may set. */
export function userSetting<Name extends keyof UserSettings>(name: Name): UserSettings[Name] | undefined {
  return vscode.workspace.getConfiguration("assay").inspect<UserSettings[Name]>(name)?.globalValue;
}

export async function setUserSetting<Name extends keyof UserSettings>(
  name: Name,
  value: UserSettings[Name] | undefined,
): Promise<void> {
  await vscode.workspace.getConfiguration("assay").update(name, value, vscode.ConfigurationTarget.Global);
}

/** With several the user chooses, and that of the active file comes first. */
export async function chooseFolder(): Promise<vscode.WorkspaceFolder> {
  const folders = vscode.workspace.workspaceFolders ?? [];
  if (!folders[0]) throw new Error("This needs a project. Open its folder first.");
  if (folders.length === 1) return folders[0];
  const document = vscode.window.activeTextEditor?.document;
  const active = document && vscode.workspace.getWorkspaceFolder(document.uri);
  const items = [...new Set([active ?? folders[0], ...folders])].map((folder) => ({
    label: plain(folder.name),
    folder,
  }));
  const chosen = await vscode.window.showQuickPick(items, { placeHolder: "In which folder?" });
  if (!chosen) throw new vscode.CancellationError();
  return chosen.folder;
}

export async function serverSettings(
  folder: vscode.Uri | undefined,
  interpreter: Interpreter,
): Promise<Record<string, unknown>> {
  const chosen = (name: string): unknown => {
    const values = vscode.workspace.getConfiguration("assay", folder).inspect(name);
    return values?.workspaceFolderValue ?? values?.workspaceValue ?? values?.globalValue ?? null;
  };
  const offBeside = (neighbour: typeof ruffIsShown) => (neighbour(folder) ? false : null);
  return {
    model: userSetting("model") ?? null,
    onSave: userSetting("onSave") ?? null,
    onAutosave: userSetting("onAutosave") ?? null,
    paidOnSave: userSetting("paidOnSave") ?? null,
    python: vscode.workspace.isTrusted ? chosen("python") || ((await interpreter.of(folder)) ?? null) : null,
    fixOnSave: chosen("fixOnSave") ?? offBeside(ruffFixesOnSave),
    ruffDiagnostics: chosen("ruffDiagnostics") ?? offBeside(ruffIsShown),
    pyrightDiagnostics: chosen("pyrightDiagnostics") ?? offBeside(pyrightIsShown),
    testDiagnostics: chosen("testDiagnostics"),
    liveResults: userSetting("liveResults") ?? null,
    testBudget: chosen("testBudget"),
    workers: chosen("workers"),
    audit: chosen("audit"),
    modelTimeout: userSetting("modelTimeout") ?? null,
  };
}
