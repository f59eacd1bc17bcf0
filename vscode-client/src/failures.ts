/** A failing test's message at the end of its line, where it can be read with no mouse. */

import * as vscode from "vscode";

const LONGEST = 160;

function summary(message: string): string {
  const text = message
    .replace(/^.*? fails[^:]*: /, "✗ ")
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean)
    .join(" · ");
  return text.length > LONGEST ? `${text.slice(0, LONGEST)}…` : text;
}

export function showFailuresInline(): vscode.Disposable {
  const look = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    after: { color: new vscode.ThemeColor("errorForeground"), fontStyle: "italic", margin: "0 0 0 2em" },
  });

  function draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const failures = vscode.languages
        .getDiagnostics(editor.document.uri)
        .filter(({ source, code }) => source?.startsWith("assay") && code === "test-failed");
      const byLine = new Map(failures.reverse().map(({ range, message }) => [range.start.line, message]));
      editor.setDecorations(
        look,
        [...byLine].map(([line, message]) => ({
          range: new vscode.Range(line, 0, line, 0),
          renderOptions: { after: { contentText: summary(message) } },
        })),
      );
    }
  }

  return vscode.Disposable.from(
    look,
    vscode.languages.onDidChangeDiagnostics(draw),
    vscode.window.onDidChangeVisibleTextEditors(draw),
  );
}
