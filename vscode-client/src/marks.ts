/** A bar beside each changed line: run by passing tests, by a failing one, or by none. It is grey while stale. */

import * as vscode from "vscode";

import { lineAfter } from "./anchor";
import type { Marked } from "./protocol";
import type { Connection } from "./server/connection";

// A gutter icon would keep breakpoints from being set. The styles differ, for those who cannot tell colours apart.
function bar(colour: string, borderStyle: string, width = 3): vscode.TextEditorDecorationType {
  return vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    borderWidth: `0 0 0 ${width}px`,
    borderStyle,
    borderColor: new vscode.ThemeColor(colour),
  });
}

export class Marks {
  private readonly bars = {
    passed: bar("testing.iconPassed", "solid"),
    failed: bar("testing.iconFailed", "double", 6),
    none: bar("editorWarning.foreground", "dotted"),
    stale: bar("editorLineNumber.foreground", "solid", 1),
  };
  private readonly byDocument = new Map<string, Marked>();
  private readonly subscriptions: vscode.Disposable;

  constructor(connection: Connection) {
    this.subscriptions = vscode.Disposable.from(
      ...Object.values(this.bars),
      connection.onMarks((marked) => {
        const uri = vscode.Uri.parse(marked.uri).toString();
        const document = vscode.workspace.textDocuments.find((open) => open.uri.toString() === uri);
        if (!marked.marks.length) this.byDocument.delete(uri);
        else if (document?.version === marked.version) this.byDocument.set(uri, marked);
        this.draw();
      }),
      connection.onStatus(({ state }) => {
        if (state !== "starting" && state !== "stopped") return;
        this.byDocument.clear();
        this.draw();
      }),
      vscode.workspace.onDidChangeTextDocument((change) => {
        const marked = this.byDocument.get(change.document.uri.toString());
        for (const mark of marked?.marks ?? []) mark.line = lineAfter(mark.line, change);
        if (marked) this.draw();
      }),
      vscode.window.onDidChangeVisibleTextEditors(() => this.draw()),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const { marks = [], version } = this.byDocument.get(editor.document.uri.toString()) ?? {};
      const stale = version !== editor.document.version;
      for (const [look, type] of Object.entries(this.bars)) {
        const lines = marks.filter(({ state }) => (stale ? "stale" : state) === look);
        editor.setDecorations(
          type,
          lines.map(({ line }) => new vscode.Range(line, 0, line, 0)),
        );
      }
    }
  }
}
