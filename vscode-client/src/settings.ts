/** Reading VS Code's settings. What the user has not set goes as null, so that `[tool.assay]` shows through. */

import * as vscode from "vscode";

import type { Interpreter } from "./interpreter";
import { pyrightIsShown, ruffFixesOnSave, ruffIsShown } from "./neighbours";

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

/** That of the active file, or else the first. */
export function currentFolder(): vscode.WorkspaceFolder {
  const active = vscode.window.activeTextEditor?.document.uri;
  const folder =
    (active && vscode.workspace.getWorkspaceFolder(active)) ?? vscode.workspace.workspaceFolders?.[0];
  if (!folder) throw new Error("This needs a project. Open its folder first.");
  return folder;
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
    modelTimeout: userSetting("modelTimeout") ?? null,
  };
}
