/** Asking for a prompt. VS Code's box holds one line, so pasted lines are put back, and an editor takes more. */

import * as vscode from "vscode";

export const SEND_PROMPT = "_assay.sendPrompt";

const SHORTEST_PASTE = 32;
const CLIPBOARD_MS = 5000;
const MORE_LINES = { iconPath: new vscode.ThemeIcon("screen-full"), tooltip: "Write Several Lines" };

/** The box turns each line break of a paste into a space, or drops it. */
function withLineBreaks(value: string, pastes: string[]): string {
  for (const paste of pastes) {
    const flat = [" ", ""].map((gap) => paste.replace(/\r?\n/g, gap)).find((one) => value.includes(one));
    if (flat) value = value.replace(flat, () => paste);
  }
  return value;
}

/** A browser that may not read the clipboard never answers. */
function clipboard(): Promise<string> {
  return new Promise((resolve) => {
    setTimeout(() => resolve(""), CLIPBOARD_MS);
    vscode.env.clipboard.readText().then(
      (text) => resolve(text.trim()),
      () => resolve(""),
    );
  });
}

export class Prompts {
  private readonly drafts = new Map<vscode.TextDocument, (text: string | undefined) => void>();
  private readonly subscriptions = vscode.Disposable.from(
    vscode.window.onDidChangeActiveTextEditor(() => this.setContext()),
    vscode.workspace.onDidCloseTextDocument((document) => this.drafts.get(document)?.(undefined)),
  );

  /** The box opens at once, and takes its better title when that is known. Throws if the user cancels. */
  ask(title: string, placeholder: string, better?: Promise<string>): Promise<string> {
    const options = { title, placeholder, ignoreFocusOut: true, buttons: [MORE_LINES] };
    const box = Object.assign(vscode.window.createInputBox(), options);
    better?.then(
      (text) => (box.title = text),
      () => undefined,
    );
    const pastes: Promise<string>[] = [];
    let before = "";
    box.onDidChangeValue((value) => {
      // The clipboard is read only after what can only have been a paste.
      const isPaste = value.length - before.length >= SHORTEST_PASTE;
      if (isPaste) pastes.push(clipboard());
      before = value;
    });
    const written = async () => {
      const { value } = box;
      return withLineBreaks(value, await Promise.all(pastes));
    };
    return new Promise((resolve, reject) => {
      const end = (prompt: Promise<string>) => {
        resolve(prompt);
        box.hide();
      };
      box.onDidAccept(() => end(written()));
      box.onDidTriggerButton(() => end(written().then((text) => this.askInEditor(text))));
      box.onDidHide(() => {
        reject(new vscode.CancellationError());
        box.dispose();
      });
      box.show();
    });
  }

  async send(): Promise<void> {
    const document = vscode.window.activeTextEditor?.document;
    const answer = document && this.drafts.get(document);
    if (!document || !answer) return;
    const text = document.getText();
    this.drafts.delete(document);
    await vscode.commands.executeCommand("workbench.action.revertAndCloseActiveEditor");
    answer(text);
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private async askInEditor(content: string): Promise<string> {
    // An empty one would have its language guessed, which closes the document and opens another.
    const document = await vscode.workspace.openTextDocument({ language: "markdown", content });
    const answered = new Promise<string | undefined>((resolve) => this.drafts.set(document, resolve));
    const end = document.positionAt(content.length);
    await vscode.window.showTextDocument(document, { preview: false, selection: new vscode.Range(end, end) });
    this.setContext();
    const key = process.platform === "darwin" ? "Cmd+Enter" : "Ctrl+Enter";
    const hint = vscode.window.setStatusBarMessage(`Assay: ${key} sends this prompt`);
    const text = await answered;
    hint.dispose();
    this.drafts.delete(document);
    if (text === undefined) throw new vscode.CancellationError();
    return text;
  }

  private setContext(): void {
    const document = vscode.window.activeTextEditor?.document;
    void vscode.commands.executeCommand(
      "setContext",
      "assay.prompting",
      !!document && this.drafts.has(document),
    );
  }
}
