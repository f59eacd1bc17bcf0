/** Notifications. All go through here, so that none can carry a link that a project's file wrote. */

import * as vscode from "vscode";

import { inEditorWords } from "./cures";
import { log } from "./log";
import { messageOf, plain } from "./text";

export type Level = "info" | "warning" | "error";

export function ask(level: Level, message: string, buttons: string[]): Thenable<string | undefined> {
  const text = plain(message);
  if (level === "error") return vscode.window.showErrorMessage(text, ...buttons);
  if (level === "warning") return vscode.window.showWarningMessage(text, ...buttons);
  return vscode.window.showInformationMessage(text, ...buttons);
}

/** Returns at once, since a notification may never be answered. */
export function notify(level: Level, message: string, buttons: Record<string, () => unknown> = {}): void {
  const { text, cures } = inEditorWords(message);
  const all: typeof buttons = {};
  for (const { label, command, args } of cures)
    all[label] = () => vscode.commands.executeCommand(command, ...args);
  Object.assign(all, buttons);
  void ask(level, text, Object.keys(all)).then((chosen) => attempt(() => chosen && all[chosen]?.()));
}

export function requireTrust(): void {
  if (vscode.workspace.isTrusted) return;
  notify("warning", "Assay verifies an edit by running the project's tests. Trust this workspace first.", {
    "Manage Trust": () => vscode.commands.executeCommand("workbench.trust.manage"),
  });
  throw new vscode.CancellationError();
}

/** Does the work, and tells the user if it fails. */
export async function attempt(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (error instanceof vscode.CancellationError) return;
    log.error(messageOf(error));
    notify("error", messageOf(error), { "Show Log": () => log.show() });
  }
}
